"""The pre-captioning job, which stores one captioner's suggestions for the editor."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.urls import reverse

from captioning.captioners.base import WRITING_STAGE, Captioner
from captioning.captioners.registry import DEFAULT_CAPTIONER, find_captioner
from captioning.captioners.rules import TeamRules
from datasets.core.selectors import dataset_of, existing_image_ids
from datasets.core.suggestions import SuggestionDraft, merge_suggestions
from datasets.models import Dataset, Role, Snapshot, User
from datasets.snapshots.services import FrozenImage, read_snapshot, take_snapshot
from moco_common.errors import MocoError
from worker.context import JobContext
from worker.kinds import JobKind
from worker.models import Job
from worker.parts import in_parts
from worker.registry import PartWork, part_kind

MAX_IMAGES_PER_PART = 256


@dataclass(frozen=True)
class PrecaptionParams:
    model: str
    split: str


PRECAPTION = JobKind("precaption", PrecaptionParams, role=Role.ADMIN, queue="models")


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
    return PRECAPTION.start(
        PrecaptionParams(choice.name, split),
        title=f"Pre-caption {dataset.name} with {choice.label}",
        dataset=dataset,
        user=user,
        link=reverse("suggestions", args=[dataset.slug]) + "#precaption",
        foreground=foreground,
        once=not foreground,
    )


@PRECAPTION.handler
def precaption(job: JobContext, params: PrecaptionParams) -> dict[str, int]:
    dataset = dataset_of(job)

    def is_wanted(image: FrozenImage) -> bool:
        if params.split:
            return image.split == params.split
        return len(image.captions) < dataset.captions_per_image and image.split not in dataset.blind_splits

    snapshot = take_snapshot(dataset=dataset)
    done = {"images": 0, "suggestions_added": 0, "last_image": 0, **job.state}
    images = [
        image for image in read_snapshot(snapshot) if is_wanted(image) and image.id > done["last_image"]
    ]
    if not images:
        return {"suggestions_added": done["suggestions_added"], "images": done["images"]}
    captioner = find_captioner(dataset, params.model).load(snapshot, job)
    job.may_share &= not captioner.runs_alone
    parts = in_parts(
        job,
        [image.id for image in images],
        size=min(captioner.save_every, MAX_IMAGES_PER_PART),
        work=_captioning(captioner, dataset, images, job),
        kind="precaption",
        params={"snapshot": snapshot.pk, "model": params.model},
        stage=WRITING_STAGE,
    )
    for written in filter(None, parts):
        by_image = {pk: list(map(SuggestionDraft._make, ranked)) for pk, ranked in written}
        with job.writing():
            still_here = sorted(existing_image_ids(by_image))
            done["suggestions_added"] += merge_suggestions(by_image={pk: by_image[pk] for pk in still_here})
            done["images"] += len(by_image)
            done["last_image"] = max(by_image)
            job.save_state(**done)
    return {"suggestions_added": done["suggestions_added"], "images": done["images"]}


@part_kind("precaption")
def _get_ready_to_help(job: JobContext, snapshot: int, model: str) -> PartWork:
    frozen = Snapshot.objects.get(pk=snapshot)
    captioner = find_captioner(frozen.dataset, model).load(frozen, job)
    return _captioning(captioner, frozen.dataset, read_snapshot(frozen), job)


def _captioning(
    captioner: Captioner, dataset: Dataset, images: Iterable[FrozenImage], job: JobContext
) -> PartWork:
    """Return a function that pairs image ids with their suggestions, leaving out those that get none."""
    by_id = {image.id: image for image in images}
    rules = TeamRules(dataset)

    def caption(ids: list[int]) -> list[tuple[int, list[SuggestionDraft]]]:
        written = zip(ids, captioner.caption([by_id[pk] for pk in ids], job), strict=True)
        return [(pk, allowed) for pk, ranked in written if (allowed := rules.allowed(ranked, by_id[pk]))]

    return caption
