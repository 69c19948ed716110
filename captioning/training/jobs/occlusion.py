"""The job that draws an occlusion map for one image."""

from typing import Any

from captioning.embeddings.services import load_picture
from captioning.models import TrainedModel
from captioning.training.jobs.train import model_of
from captioning.training.storage import load_stored
from datasets.models import Image, User
from worker.context import JobContext
from worker.models import Job
from worker.registry import job_kind
from worker.services import start_job


def start_occlusion(*, model: TrainedModel, image: Image, user: User) -> Job:
    params = {"model": model.pk, "sha256": image.sha256}
    return start_job(
        kind="occlusion",
        title=f"Occlusion map by {model}",
        params=params,
        scope=image.dataset.slug,
        user=user,
    )


@job_kind("occlusion", queue="interactive")
def draw_occlusion(job: JobContext) -> dict[str, Any]:
    from captioning.ml.explain.gradcam import overlay
    from captioning.ml.explain.occlusion import occlusion

    job.progress(0, 0, "Loading the model")
    network, sha256 = load_stored(model_of(job).file_name).network, job.params["sha256"]
    picture = load_picture(sha256)
    found = occlusion(network, picture, sha256, lambda done, total: job.progress(done, total, "Covering"))
    return {"caption": found.caption, "map": overlay(picture, found.heat), "largest_drop": found.largest_drop}
