"""The job that tries a prompt for the vision-language model on a few images, before it is saved."""

from dataclasses import dataclass
from typing import Any

from captioning.captioners.vlm import VlmCaptioner
from captioning.models import Learning
from captioning.training.data import frozen
from datasets.core.selectors import dataset_of
from datasets.models import Dataset, Role, Snapshot, User
from moco_common.errors import MocoError
from worker.context import JobContext
from worker.kinds import JobKind
from worker.models import Job

TRIED_IMAGES = 4


@dataclass(frozen=True)
class PromptParams:
    model: str
    prompt: str


TRY_PROMPT = JobKind("try-prompt", PromptParams, role=Role.ADMIN, queue="interactive")


def start_prompt_trial(*, dataset: Dataset, model: str, prompt: str, user: User) -> Job:
    """Start the job. An empty `model` means the site's own."""
    if not dataset.images.filter(excluded=False).exists():
        raise MocoError("Import some images to try the prompt on.")
    params = PromptParams(model, prompt)
    return TRY_PROMPT.start(params, title="Try a prompt", dataset=dataset, user=user, once=True)


@TRY_PROMPT.handler
def try_prompt(job: JobContext, params: PromptParams) -> dict[str, Any]:
    dataset = dataset_of(job)
    ids = dataset.images.filter(excluded=False).order_by("sha256").values_list("id", flat=True)[:TRIED_IMAGES]
    unsaved = Learning(vlm_model=params.model, vlm_prompt=params.prompt)
    images = frozen(list(ids))
    captioner = VlmCaptioner(Snapshot(dataset=dataset), job, unsaved)
    written = zip(images, captioner.sample(images, job), strict=True)
    return {"captions": [{"image": image.id, "text": own[0].text if own else ""} for image, own in written]}
