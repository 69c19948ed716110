"""Gives each labelled image one template caption, or one template suggestion."""

from collections import Counter
from contextlib import nullcontext
from typing import Any

from django.conf import settings
from django.db.models import Exists, OuterRef
from django.urls import reverse

from datasets.core.selectors import get_dataset_by_slug
from datasets.core.suggestions import SuggestionDraft, merge_suggestions
from datasets.labels.selectors import class_names_by_image
from datasets.labels.services import SUGGESTION_MODEL, write_template_captions
from datasets.labels.wording import get_wording
from datasets.models import Dataset, Label, Suggestion, User
from moco_common.errors import MocoError
from worker.context import JobContext
from worker.models import Job
from worker.registry import job_kind
from worker.services import start_job

BATCH = 400
COUNTS = ("captions_added", "captions_updated", "captions_unchanged", "edits_kept", "suggestions_added")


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
    return start_job(
        kind="convert-labels",
        title=f"Turn the labels of {dataset.name} into {'suggestions' if as_suggestions else 'captions'}",
        params={"as_suggestions": as_suggestions, "dry_run": dry_run},
        scope=dataset.slug,
        user=user,
        link=reverse("labels", args=[dataset.slug]),
        foreground=foreground,
    )


@job_kind("convert-labels")
def convert_labels(job: JobContext) -> dict[str, Any]:
    dataset, dry_run = get_dataset_by_slug(job.row.scope), job.params["dry_run"]
    wording = get_wording(dataset)
    labelled = dataset.images.filter(Exists(Label.objects.filter(image=OuterRef("pk"))))
    names = dict(labelled.order_by("id").values_list("id", "name"))
    ids, classes, problems, counts = list(names), set(), [], Counter[str]()
    for first in range(0, len(ids), BATCH):
        job.progress(first, len(ids), "Converting labels")
        texts = {}
        for image_id, class_names in class_names_by_image(ids[first : first + BATCH]).items():
            classes.update(class_names)
            if len(text := wording.caption(class_names)) <= (limit := settings.MOCO_MAX_CAPTION_LENGTH):
                texts[image_id] = text
            else:
                problems.append(
                    f"The caption of {names[image_id]} has {len(text):,} characters; the limit is {limit:,}."
                )
        with nullcontext() if dry_run else job.writing():
            counts += (_suggest if job.params["as_suggestions"] else write_template_captions)(texts, dry_run)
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
