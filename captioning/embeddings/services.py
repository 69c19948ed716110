"""The one way to get image and text vectors. They are cached by encoder and by content hash."""

import hashlib
from collections.abc import Callable, Sequence

import numpy as np
from django.conf import settings
from django.db.models import QuerySet
from PIL.Image import Image as Picture

from captioning.embeddings.weights import fetch_weights
from captioning.ml.data import LOAD_SIDE
from captioning.ml.encoders.names import SENTENCE_ENCODER
from datasets.core.storage import read_image
from datasets.models import Dataset, Image, Vector
from moco_common.errors import MocoError
from moco_common.images import load_image
from worker.context import JobContext

_QUERY_BATCH = 900
_IMAGE_BATCH = 8
_TEXT_BATCH = 256


def image_vectors(hashes: Sequence[str], encoder: str, *, job: JobContext) -> np.ndarray:
    """Return a float16 row for each stored image, computing those that are not yet cached."""

    def encode(batch: list[str]) -> np.ndarray:
        return encode_pictures([load_picture(sha256) for sha256 in batch], encoder)

    return _through_cache(hashes, encoder, encode, _IMAGE_BATCH, "Encoding images", job)


def text_vectors(texts: Sequence[str], encoder: str = SENTENCE_ENCODER, *, job: JobContext) -> np.ndarray:
    """Return a float16 unit row for each text, computing those that are not yet cached."""
    keys = [hashlib.sha256(text.encode(errors="replace")).hexdigest() for text in texts]
    text_of = dict(zip(keys, texts, strict=True))

    def encode(batch: list[str]) -> np.ndarray:
        return encode_texts([text_of[key] for key in batch], encoder)

    return _through_cache(keys, encoder, encode, _TEXT_BATCH, "Encoding captions", job)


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
    cached = Vector.objects.filter(encoder=encoder).values("sha256")
    return dataset.images.filter(excluded=False).exclude(sha256__in=cached)


def load_picture(sha256: str) -> Picture:
    """Decode a stored image at the size that models take."""
    try:
        return load_image(read_image(sha256), max_side=LOAD_SIDE, max_pixels=settings.MOCO_MAX_IMAGE_PIXELS)
    except MocoError as error:
        name = Image.objects.filter(sha256=sha256).values_list("name", flat=True).first()
        raise MocoError(f"Cannot read {name or sha256}: {error}") from error


def _through_cache(
    keys: Sequence[str],
    encoder: str,
    encode: Callable[[list[str]], np.ndarray],
    batch_size: int,
    stage: str,
    job: JobContext,
) -> np.ndarray:
    distinct = list(dict.fromkeys(keys))
    found = cached_vectors(distinct, encoder)
    missing = [key for key in distinct if key not in found]
    if missing:
        fetch_weights(encoder, job)
    for start in range(0, len(missing), batch_size):
        job.progress(start, len(missing), stage)
        batch = missing[start : start + batch_size]
        found.update(zip(batch, encode(batch).astype(np.float16), strict=True))
        with job.writing():
            rows = [Vector(encoder=encoder, sha256=key, data=found[key].tobytes()) for key in batch]
            Vector.objects.bulk_create(rows, ignore_conflicts=True)
    return np.array([found[key] for key in keys], dtype=np.float16)
