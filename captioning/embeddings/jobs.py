"""The job that encodes all of a dataset's images, for someone who is waiting to search them."""

from captioning.embeddings.content import ContentEncoders
from captioning.embeddings.services import cache_image_vectors, without_vectors
from captioning.ml.encoders.names import SIMILARITY_ENCODER
from datasets.models import Dataset, User
from worker.context import JobContext
from worker.models import Job
from worker.registry import job_kind
from worker.services import start_job


def start_vectors(dataset: Dataset, user: User | None = None) -> Job:
    title = f"Compute image vectors for {dataset.name}"
    return start_job(
        kind="vectors", title=title, params={"dataset": dataset.pk}, scope=dataset.slug, user=user, once=True
    )


@job_kind("vectors", queue="models")
def compute_vectors(job: JobContext) -> dict[str, int]:
    dataset, added = Dataset.objects.get(pk=job.params["dataset"]), 0
    for name in dict.fromkeys([SIMILARITY_ENCODER, *ContentEncoders.available(job).names]):
        hashes = list(without_vectors(dataset, name).values_list("sha256", flat=True).distinct())
        cache_image_vectors(hashes, name, job=job)
        added += len(hashes)
    return {"vectors_added": added}
