"""The one way to get image and text vectors. They are cached by encoder and by content hash."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import numpy as np
from cachetools import LRUCache
from django.conf import settings
from django.db.models import Exists, OuterRef, QuerySet
from PIL.Image import Image as Picture

from captioning.embeddings.weights import fetch_weights
from captioning.ml.data import LOAD_SIDE
from captioning.ml.encoders.names import SENTENCE_ENCODER
from datasets.core.storage import read_image
from datasets.models import Dataset, Image, Vector
from moco_common.caches import bounded_cache
from moco_common.errors import MocoError
from moco_common.images import load_image
from worker.context import JobContext
from worker.parts import in_parts
from worker.registry import PartWork, part_kind

_QUERY_BATCH = 900
_IMAGE_BATCH = 8
_MAX_DECODERS = 8
_TEXT_BATCH = 256
_ENCODING = "Encoding images"
IMAGES_PER_PART = 16
_recent_lock = threading.Lock()


def image_vectors(hashes: Sequence[str], encoder: str, *, job: JobContext) -> np.ndarray:
    """Return a float16 row for each stored image, computing those that are not yet cached."""
    return _through_cache(hashes, encoder, lambda missing: cache_image_vectors(missing, encoder, job=job))


def cache_image_vectors(hashes: Sequence[str], encoder: str, *, job: JobContext) -> None:
    """Compute and cache the vectors of different stored images, with the help of any idle workers."""
    if hashes:
        work = _image_encoding(job, encoder)
        size = max(IMAGES_PER_PART, images_in_a_batch())
        params = {"encoder": encoder}
        for _ in in_parts(job, hashes, size=size, work=work, kind="vectors", params=params, stage=_ENCODING):
            pass


def images_in_a_batch() -> int:
    from captioning.ml.devices import images_at_once, pick_device

    return max(_IMAGE_BATCH, images_at_once(pick_device(settings.MOCO_DEVICE)))


@part_kind("vectors")
def _image_encoding(job: JobContext, encoder: str) -> PartWork:
    def encode_part(hashes: list[str]) -> None:
        cached = cached_keys(hashes, encoder)  # by an earlier attempt at this part, or by another job
        missing = [sha256 for sha256 in hashes if sha256 not in cached]
        with job.as_part(len(cached), len(missing), len(hashes)), _decoding_threads() as decoder:
            # The next batch is read and decoded while the model works on this one.
            decoded = {sha256: decoder.submit(_decode, sha256) for sha256 in missing}

            def encode(batch: list[str]) -> np.ndarray:
                pictures = [_naming_errors(sha256, decoded[sha256].result) for sha256 in batch]
                return encode_pictures(pictures, encoder)

            _encode_and_cache(missing, encoder, encode, images_in_a_batch(), _ENCODING, job)

    fetch_weights(encoder, job)
    return encode_part


def text_vectors(texts: Sequence[str], encoder: str = SENTENCE_ENCODER, *, job: JobContext) -> np.ndarray:
    """Return a float16 unit row for each text, computing those that are not yet cached."""
    keys = [hashlib.sha256(text.encode(errors="replace")).hexdigest() for text in texts]
    text_of = dict(zip(keys, texts, strict=True))

    def encode(batch: list[str]) -> np.ndarray:
        return encode_texts([text_of[key] for key in batch], encoder)

    def compute(missing: list[str]) -> None:
        fetch_weights(encoder, job)
        _encode_and_cache(missing, encoder, encode, _TEXT_BATCH, "Encoding captions", job)

    return _through_cache(keys, encoder, compute)


def encode_pictures(pictures: Sequence[Picture], encoder: str) -> np.ndarray:
    """Encode pictures without caching them, such as one that a person searches by."""
    from captioning.ml.devices import pick_device
    from captioning.ml.encoders.loading import image_encoder

    return image_encoder(encoder, pick_device(settings.MOCO_DEVICE)).encode_images(pictures)


def encode_texts(texts: Sequence[str], encoder: str = SENTENCE_ENCODER) -> np.ndarray:
    """Encode texts without caching them, such as what a person has just typed."""
    from captioning.ml.devices import pick_device
    from captioning.ml.encoders.loading import text_encoder

    return text_encoder(encoder, pick_device(settings.MOCO_DEVICE)).encode_texts(texts)


def cached_vectors(keys: Sequence[str], encoder: str) -> dict[str, np.ndarray]:
    """Return the vectors that are already cached, by hash."""
    found: dict[str, np.ndarray] = {}
    for start in range(0, len(keys), _QUERY_BATCH):
        rows = Vector.objects.filter(encoder=encoder, sha256__in=keys[start : start + _QUERY_BATCH])
        found |= {key: np.frombuffer(data, np.float16) for key, data in rows.values_list("sha256", "data")}
    return found


def cached_keys(keys: Sequence[str], encoder: str) -> set[str]:
    """Return those of the hashes that have a cached vector."""
    rows = Vector.objects.filter(encoder=encoder).values_list("sha256", flat=True)
    starts = range(0, len(keys), _QUERY_BATCH)
    return {key for start in starts for key in rows.filter(sha256__in=keys[start : start + _QUERY_BATCH])}


def without_vectors(dataset: Dataset, encoder: str) -> QuerySet[Image]:
    """Return the included images that this encoder has not encoded yet."""
    # Not NOT IN, for which PostgreSQL reads all vectors again for each image once they outgrow its memory.
    cached = Vector.objects.filter(encoder=encoder, sha256=OuterRef("sha256"))
    return dataset.images.filter(~Exists(cached), excluded=False)


def load_picture(sha256: str) -> Picture:
    """Decode a stored image at the size that models take."""
    return _naming_errors(sha256, partial(_decode, sha256)).copy()


def load_pictures(hashes: Sequence[str]) -> list[Picture]:
    with _decoding_threads() as decoder:
        decoded = [decoder.submit(_decode, sha256) for sha256 in hashes]
        return [
            _naming_errors(sha256, picture.result) for sha256, picture in zip(hashes, decoded, strict=True)
        ]


def _decoding_threads() -> ThreadPoolExecutor:
    # A CPU's cores are busy with the model, and a GPU waits for them.
    return ThreadPoolExecutor(min(images_in_a_batch() // _IMAGE_BATCH, _MAX_DECODERS))


def _decode(sha256: str) -> Picture:
    """Each encoder asks for a batch in turn, so the latest pictures are kept. Nobody may change one."""
    recent = _recent_pictures()
    with _recent_lock:
        picture = recent.get(sha256)
    if picture is None:
        picture = load_image(
            read_image(sha256), max_side=LOAD_SIDE, max_pixels=settings.MOCO_MAX_IMAGE_PIXELS
        )
        with _recent_lock:
            recent[sha256] = picture
    return picture


@cache
def _recent_pictures() -> LRUCache[str, Picture]:
    return bounded_cache(max(IMAGES_PER_PART, images_in_a_batch()))


def _naming_errors(sha256: str, load: Callable[[], Picture]) -> Picture:
    try:
        return load()
    except MocoError as error:
        name = Image.objects.filter(sha256=sha256).values_list("name", flat=True).first()
        raise MocoError(f"Cannot read {name or sha256}: {error}") from error


def _through_cache(keys: Sequence[str], encoder: str, compute: Callable[[list[str]], None]) -> np.ndarray:
    """Return each key's cached vector, after `compute` has cached those that were missing."""
    found = cached_vectors(distinct := list(dict.fromkeys(keys)), encoder)
    if missing := [key for key in distinct if key not in found]:
        compute(missing)
        found |= cached_vectors(missing, encoder)
    if len(found) < len(distinct):
        raise MocoError("An image was purged while this job was reading it. Start the job again.")
    return np.array([found[key] for key in keys], dtype=np.float16)


def _encode_and_cache(
    keys: list[str],
    encoder: str,
    encode: Callable[[list[str]], np.ndarray],
    batch_size: int,
    stage: str,
    job: JobContext,
) -> None:
    for start in range(0, len(keys), batch_size):
        job.progress(start, len(keys), stage)
        batch = keys[start : start + batch_size]
        vectors = zip(batch, encode(batch).astype(np.float16), strict=True)
        rows = [Vector(encoder=encoder, sha256=key, data=vector.tobytes()) for key, vector in vectors]
        with job.writing():
            Vector.objects.bulk_create(rows, ignore_conflicts=True)
