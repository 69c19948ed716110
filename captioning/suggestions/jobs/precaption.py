"""The pre-captioning job, which stores one captioner's suggestions for the editor."""

from django.urls import reverse

from captioning.captioners.registry import DEFAULT_CAPTIONER, find_captioner
from datasets.core.suggestions import replace_suggestions
from datasets.models import Dataset, User
from datasets.snapshots.services import FrozenImage, read_snapshot, take_snapshot
from moco_common.errors import MocoError
from worker.context import JobContext
from worker.models import Job
from worker.registry import job_kind
from worker.services import start_job

_SAVE_BATCH = 500


def start_precaption(
    *,
    dataset: Dataset,
    model: str = DEFAULT_CAPTIONER,
    split: str = "",
    user: User | None = None,
    foreground: bool = False,
) -> Job:
    """Start a job for all images of `split`, or else for those outside blind splits that need captions."""
    choice = find_captioner(dataset, model)
    if choice.oracle:
        raise MocoError(f"{choice.label} reads an image's own captions, so it cannot pre-caption.")
    return start_job(
        kind="precaption",
        title=f"Pre-caption {dataset.name} with {choice.label}",
        params={"dataset": dataset.pk, "model": choice.name, "split": split},
        scope=dataset.slug,
        user=user,
        link=reverse("precaption", args=[dataset.slug]),
        foreground=foreground,
        once=not foreground,
    )


@job_kind("precaption", queue="models")
def precaption(job: JobContext) -> dict[str, int]:
    dataset, split = Dataset.objects.get(pk=job.params["dataset"]), job.params["split"]

    def is_wanted(image: FrozenImage) -> bool:
        if split:
            return image.split == split
        return len(image.captions) < dataset.captions_per_image and image.split not in dataset.blind_splits

    snapshot = take_snapshot(dataset=dataset)
    done = {"images": 0, "suggestions_added": 0, "last_image": 0, **job.state}
    images = [
        image for image in read_snapshot(snapshot) if is_wanted(image) and image.id > done["last_image"]
    ]
    if not images:
        return {"suggestions_added": done["suggestions_added"], "images": done["images"]}
    captioner = find_captioner(dataset, job.params["model"]).load(snapshot, job)
    for start in range(0, len(images), captioner.save_every):
        part = images[start : start + captioner.save_every]
        with job.as_part(start, len(part), len(images)):
            captions = captioner.caption(part, job)
        written = [(image.id, ranked) for image, ranked in zip(part, captions, strict=True) if ranked]
        for first in range(0, len(written), _SAVE_BATCH):
            by_image = dict(written[first : first + _SAVE_BATCH])
            with job.writing():
                still_here = dataset.images.filter(pk__in=by_image).values_list("pk", flat=True)
                done["suggestions_added"] += replace_suggestions(
                    by_image={pk: by_image[pk] for pk in still_here}
                )
                done["images"] += len(by_image)
                done["last_image"] = max(by_image)
                job.save_state(**done)
    return {"suggestions_added": done["suggestions_added"], "images": done["images"]}
