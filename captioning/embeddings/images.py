"""Image vectors, cached by image hash and encoder."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from django.conf import settings
from django.db.models import QuerySet
from django.dispatch import receiver
from PIL.Image import Image as Picture

from captioning.ml.data import LOAD_SIDE
from captioning.ml.encoders.names import DEFAULT_ENCODER
from datasets.core.signals import images_added
from datasets.core.storage import read_image
from datasets.models import Dataset, Image, Vector
from moco_common.errors import MocoError
from moco_common.images import load_image
from worker.context import JobContext
from worker.registry import job_kind
from worker.services import start_job

_QUERY_BATCH = 900
_ENCODE_BATCH = 16


def image_vectors(hashes: Sequence[str], job: JobContext, encoder: str = DEFAULT_ENCODER) -> np.ndarray:
    """A float16 row for each hash. Those not yet cached are computed and stored."""
    distinct = list(dict.fromkeys(hashes))
    found = cached_vectors(distinct, encoder)
    if missing := [sha256 for sha256 in distinct if sha256 not in found]:
        found.update(_encode(missing, encoder, job))
    return np.array([found[sha256] for sha256 in hashes], dtype=np.float16)


def cached_vectors(hashes: Sequence[str], encoder: str = DEFAULT_ENCODER) -> dict[str, np.ndarray]:
    found: dict[str, np.ndarray] = {}
    for start in range(0, len(hashes), _QUERY_BATCH):
        rows = Vector.objects.filter(encoder=encoder, sha256__in=hashes[start : start + _QUERY_BATCH])
        found.update(
            (key, np.frombuffer(data, np.float16)) for key, data in rows.values_list("sha256", "data")
        )
    return found


def store_vectors(by_hash: dict[str, np.ndarray], encoder: str, job: JobContext) -> None:
    with job.writing():
        rows = [Vector(encoder=encoder, sha256=key, data=row.tobytes()) for key, row in by_hash.items()]
        Vector.objects.bulk_create(rows, ignore_conflicts=True)


def without_vectors(dataset: Dataset, encoder: str = DEFAULT_ENCODER) -> QuerySet[Image]:
    cached = Vector.objects.filter(encoder=encoder).values("sha256")
    return dataset.images.filter(excluded=False).exclude(sha256__in=cached)


def load_picture(sha256: str) -> Picture:
    try:
        return load_image(read_image(sha256), max_side=LOAD_SIDE, max_pixels=settings.MOCO_MAX_IMAGE_PIXELS)
    except MocoError as error:
        name = Image.objects.filter(sha256=sha256).values_list("name", flat=True).first()
        raise MocoError(f"Cannot read {name or sha256}: {error}") from error


def _encode(hashes: list[str], encoder: str, job: JobContext) -> Iterator[tuple[str, np.ndarray]]:
    from captioning.ml.devices import pick_device
    from captioning.ml.encoders.loading import image_encoder

    job.progress(0, 0, f"Loading {encoder}")
    model = image_encoder(encoder, pick_device(settings.MOCO_DEVICE))
    for start in range(0, len(hashes), _ENCODE_BATCH):
        job.progress(start, len(hashes), "Encoding images")
        batch = hashes[start : start + _ENCODE_BATCH]
        encoded = dict(zip(batch, model.encode_images([load_picture(each) for each in batch]), strict=True))
        store_vectors(encoded, encoder, job)
        yield from encoded.items()


@receiver(images_added)
def start_vectors(sender: Any, dataset: Dataset, **_: Any) -> None:
    title = f"Compute image vectors for {dataset.name}"
    start_job(kind="vectors", title=title, params={"dataset": dataset.pk}, scope=dataset.slug, once=True)


@job_kind("vectors", queue="models")
def compute_vectors(job: JobContext) -> dict[str, int]:
    missing = without_vectors(Dataset.objects.get(pk=job.params["dataset"]))
    hashes = list(missing.values_list("sha256", flat=True).distinct())
    return {"vectors_added": len(image_vectors(hashes, job))}
