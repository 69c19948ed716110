"""The job that encodes new images in the background."""

from typing import Any

from django.dispatch import receiver

from captioning.embeddings.services import image_vectors, without_vectors
from captioning.ml.encoders.names import SIMILARITY_ENCODER
from datasets.core.signals import images_added
from datasets.models import Dataset
from worker.context import JobContext
from worker.registry import job_kind
from worker.services import start_job


@receiver(images_added)
def start_vectors(sender: Any, dataset: Dataset, **_: Any) -> None:
    title = f"Compute image vectors for {dataset.name}"
    start_job(kind="vectors", title=title, params={"dataset": dataset.pk}, scope=dataset.slug, once=True)


@job_kind("vectors", queue="models")
def compute_vectors(job: JobContext) -> dict[str, int]:
    missing = without_vectors(Dataset.objects.get(pk=job.params["dataset"]), SIMILARITY_ENCODER)
    hashes = list(missing.values_list("sha256", flat=True).distinct())
    return {"vectors_added": len(image_vectors(hashes, SIMILARITY_ENCODER, job=job))}
