"""The job that encodes all of a dataset's images, for someone who is waiting to search them."""

from captioning.embeddings.content import ContentEncoders
from captioning.embeddings.services import cache_image_vectors, without_vectors
from captioning.ml.encoders.names import SIMILARITY_ENCODER
from datasets.core.selectors import dataset_of
from datasets.models import Dataset, Role, User
from worker.context import JobContext
from worker.kinds import JobKind, NoParams
from worker.models import Job

VECTORS = JobKind("vectors", NoParams, role=Role.ADMIN, queue="models")


def start_vectors(dataset: Dataset, user: User | None = None) -> Job:
    title = f"Compute image vectors for {dataset.name}"
    return VECTORS.start(NoParams(), title=title, dataset=dataset, user=user, once=True)


@VECTORS.handler
def compute_vectors(job: JobContext, params: NoParams) -> dict[str, int]:
    dataset = dataset_of(job)
    added = 0
    for name in dict.fromkeys([SIMILARITY_ENCODER, *ContentEncoders.available(job).names]):
        hashes = list(without_vectors(dataset, name).values_list("sha256", flat=True).distinct())
        cache_image_vectors(hashes, name, job=job)
        added += len(hashes)
    return {"vectors_added": added}
