"""The job that tries a prompt for the vision-language model on a few images, before it is saved."""

from typing import Any

from captioning.captioners.vlm import VlmCaptioner
from captioning.models import Learning
from captioning.suggestions.services.live import frozen
from datasets.models import Dataset, Snapshot, User
from moco_common.errors import MocoError
from worker.context import JobContext
from worker.models import Job
from worker.registry import job_kind
from worker.services import start_job

TRIED_IMAGES = 4


def start_prompt_trial(*, dataset: Dataset, model: str, prompt: str, user: User) -> Job:
    """Start the job. An empty `model` means the site's own."""
    if not dataset.images.filter(excluded=False).exists():
        raise MocoError("Import some images to try the prompt on.")
    params = {"dataset": dataset.pk, "model": model, "prompt": prompt}
    return start_job(
        kind="try-prompt", title="Try a prompt", params=params, scope=dataset.slug, user=user, once=True
    )


@job_kind("try-prompt", queue="interactive")
def try_prompt(job: JobContext) -> dict[str, Any]:
    dataset = Dataset.objects.get(pk=job.params["dataset"])
    ids = dataset.images.filter(excluded=False).order_by("sha256").values_list("id", flat=True)[:TRIED_IMAGES]
    unsaved = Learning(vlm_model=job.params["model"], vlm_prompt=job.params["prompt"])
    images, captioner = frozen(list(ids)), VlmCaptioner(Snapshot(dataset=dataset), job, unsaved)
    written = zip(images, captioner.sample(images, job), strict=True)
    return {"captions": [{"image": image.id, "text": own[0].text if own else ""} for image, own in written]}
