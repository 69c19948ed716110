"""The job that draws an occlusion map for one image."""

from dataclasses import dataclass
from typing import Any

from captioning.embeddings.services import load_picture
from captioning.models import TrainedModel
from captioning.training.services.models import existing_model
from captioning.training.storage import load_stored
from datasets.models import Image, Role, User
from worker.context import JobContext
from worker.kinds import JobKind
from worker.models import Job


@dataclass(frozen=True)
class OcclusionParams:
    model: int
    sha256: str


OCCLUSION = JobKind("occlusion", OcclusionParams, role=Role.ADMIN, queue="interactive")


def start_occlusion(*, model: TrainedModel, image: Image, user: User) -> Job:
    return OCCLUSION.start(
        OcclusionParams(model.pk, image.sha256),
        title=f"Occlusion map by {model}",
        dataset=image.dataset,
        user=user,
    )


@OCCLUSION.handler
def draw_occlusion(job: JobContext, params: OcclusionParams) -> dict[str, Any]:
    from captioning.ml.explain.gradcam import overlay
    from captioning.ml.explain.occlusion import occlusion

    job.progress(0, 0, "Loading the model")
    network = load_stored(existing_model(params.model).file_name).network
    picture = load_picture(params.sha256)
    found = occlusion(
        network, picture, params.sha256, lambda done, total: job.progress(done, total, "Covering")
    )
    return {"caption": found.caption, "map": overlay(picture, found.heat), "largest_drop": found.largest_drop}
