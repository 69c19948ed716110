"""Gives each labelled image one template caption, or one template suggestion."""

from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.db.models import Exists, OuterRef
from django.urls import reverse

from datasets.core import slots
from datasets.core.selectors import dataset_of
from datasets.core.suggestions import SuggestionDraft, merge_suggestions
from datasets.labels.selectors import class_names_by_image
from datasets.labels.services import SUGGESTION_MODEL, write_template_captions
from datasets.labels.wording import get_wording, wording_obstacle
from datasets.models import Dataset, Label, Role, Suggestion, User
from moco_common.errors import MocoError
from worker.context import JobContext
from worker.kinds import JobKind
from worker.models import Job

BATCH = 400
COUNTS = ("captions_added", "captions_updated", "captions_unchanged", "edits_kept", "suggestions_added")


@dataclass(frozen=True)
class ConversionParams:
    as_suggestions: bool
    dry_run: bool


CONVERT_LABELS = JobKind("convert-labels", ConversionParams, role=Role.ADMIN)


def start_conversion(
    *,
    dataset: Dataset,
    as_suggestions: bool = False,
    dry_run: bool = False,
    user: User | None = None,
    foreground: bool = False,
) -> Job:
    if not Label.objects.filter(image__dataset=dataset).exists():
        remedy = (
            "Import the images that its labels wait for."
            if dataset.waiting.exists()
            else "Import some first."
        )
        raise MocoError(f"No image of {dataset.name} has labels. {remedy}")
    if reason := wording_obstacle(dataset):
        raise MocoError(reason)
    return CONVERT_LABELS.start(
        ConversionParams(as_suggestions, dry_run),
        title=f"Turn the labels of {dataset.name} into {'suggestions' if as_suggestions else 'captions'}",
        dataset=dataset,
        user=user,
        link=reverse("labels", args=[dataset.slug]),
        foreground=foreground,
    )


@CONVERT_LABELS.handler
def convert_labels(job: JobContext, params: ConversionParams) -> dict[str, Any]:
    dataset = dataset_of(job)
    write = _suggest if params.as_suggestions else write_template_captions
    wording = get_wording(dataset)
    labelled = dataset.images.filter(Exists(Label.objects.filter(image=OuterRef("pk"))))
    names = dict(labelled.order_by("id").values_list("id", "name"))
    ids = list(names)
    limit = settings.MOCO_MAX_CAPTION_LENGTH
    classes = set()
    problems = []
    counts = Counter[str]()
    for first in range(0, len(ids), BATCH):
        job.progress(first, len(ids), "Converting labels")
        part = ids[first : first + BATCH]
        with nullcontext() if params.dry_run else job.writing():
            # The labels are read under the lock, or a correction made meanwhile would be written over.
            if not params.dry_run:
                slots.lock(dataset.images.filter(pk__in=part))
            texts = {}
            for image_id, class_names in class_names_by_image(part).items():
                classes.update(class_names)
                text = wording.caption(class_names)
                if len(text) <= limit:
                    texts[image_id] = text
                else:
                    length = f"{len(text):,} characters; the limit is {limit:,}"
                    problems.append(f"The caption of {names[image_id]} has {length}.")
            counts += write(texts, params.dry_run)
    return {
        **{name: counts[name] for name in COUNTS},
        "unknown_classes": sorted(name for name in classes if not wording.is_known(name)),
        "problems": problems[:100],
    }


def _suggest(texts: dict[int, str], dry_run: bool) -> Counter[str]:
    stored = set(Suggestion.objects.filter(image_id__in=texts).values_list("image_id", "text"))
    new = {
        pk: [SuggestionDraft(text, SUGGESTION_MODEL)]
        for pk, text in texts.items()
        if (pk, text) not in stored
    }
    if not dry_run:
        merge_suggestions(by_image=new)
    return Counter(suggestions_added=len(new))
