"""Puts the team's captions to the checker of suggestions, so that reviewers know where to look.

The fit in `fits.py` is better at finding a caption of some other image. This is better at one wrong detail.
"""

import time
from collections.abc import Iterator, Sequence
from functools import partial

from django.db.models import QuerySet
from django.utils import timezone

from captioning.audit.fits import RECENT, latest_captions
from captioning.captioners.checking.base import Checker
from captioning.captioners.checking.choice import ENDPOINT, checker_names, load_checker
from captioning.captioners.rules import ClassNames, TeamRules
from captioning.embeddings.weights import has_local_weights
from captioning.retrieval.confidence import caption_confidence
from captioning.retrieval.doubts import least_sure
from captioning.training.data import frozen
from datasets.audit.services import CaptionRow, FindingDraft, Kind
from datasets.core.selectors import dataset_of
from datasets.models import Caption, CaptionFit, Dataset, Role
from worker.context import JobContext
from worker.kinds import JobKind, NoParams
from worker.registry import periodic

RUN_SECONDS = 8  # The suggestions share this worker, and people wait for them.

CHECK = JobKind("check-captions", NoParams, role=Role.REVIEWER, queue="models")


def unchecked_captions(dataset: Dataset) -> QuerySet[Caption]:
    return latest_captions(dataset).filter(fit__confidence=None)


@periodic(seconds=30)
def keep_checks_fresh() -> None:
    """Start checking wherever the team has written new captions. It never starts a download."""
    for dataset in Dataset.objects.filter(work_days__day__gte=timezone.localdate() - RECENT).distinct():
        title = f"Check the details of the new captions of {dataset.name}"
        CHECK.start_if_due(NoParams(), dataset=dataset, title=title, is_due=partial(_is_due, dataset))


def _is_due(dataset: Dataset) -> bool:
    names = checker_names(dataset)
    last = CHECK.latest(dataset)
    if not names or (last and last.result and last.result.get("cannot_check") == names):
        return False
    return (names[0] == ENDPOINT or has_local_weights(names[0])) and unchecked_captions(dataset).exists()


@CHECK.handler
def check_new_captions(job: JobContext, params: NoParams) -> dict[str, object]:
    dataset = dataset_of(job)
    checker = load_checker(dataset, job)
    if not checker:
        return {"captions": 0, "cannot_check": checker_names(dataset)}
    classes = TeamRules(dataset).classes
    checked = 0
    deadline = time.monotonic() + RUN_SECONDS
    # One batch is done even while others wait, or a busy team's captions would never be checked.
    while not checked or (time.monotonic() < deadline and not job.should_yield()):
        waiting = unchecked_captions(dataset).order_by("id").values_list(*CaptionRow._fields)
        captions = [CaptionRow(*row) for row in waiting[: checker.batch_size]]
        if not captions:
            break
        _check_and_store(checker, classes, captions, job)
        checked += len(captions)
    return {"captions": checked}


def _check_and_store(
    checker: Checker, classes: ClassNames, captions: Sequence[CaptionRow], job: JobContext
) -> None:
    images = {image.id: image for image in frozen([caption.image_id for caption in captions])}
    captions = [caption for caption in captions if caption.image_id in images]
    checks = checker.check(
        [images[caption.image_id] for caption in captions], [[caption.text] for caption in captions], job
    )
    fits = []
    for caption, (answer,) in zip(captions, checks, strict=True):
        labels = {label.name for label in images[caption.image_id].labels}
        check = classes.trusting(caption.text, answer, labels)
        confidence = caption_confidence(check)
        suspects = least_sure(caption.text, check) if confidence < CaptionFit.DOUBTFUL else []
        doubts = sorted(suspect.phrase for suspect in suspects)
        # No version has its `score` yet, if the row is new.
        fits.append(CaptionFit(caption_id=caption.id, version=0, confidence=confidence, doubts=doubts))
    with job.writing():
        # A caption can be changed or purged while it is checked.
        rows = Caption.objects.filter(id__in=[caption.id for caption in captions]).select_for_update()
        texts = dict(rows.values_list("id", "text"))
        CaptionFit.objects.bulk_create(
            [
                fit
                for fit, caption in zip(fits, captions, strict=True)
                if texts.get(caption.id) == caption.text
            ],
            update_conflicts=True,
            unique_fields=["caption"],
            update_fields=["confidence", "doubts"],
        )


def doubtful_details(captions: QuerySet[Caption]) -> Iterator[FindingDraft]:
    """Yield a finding for each caption that the checker has doubted, unless a reviewer has approved it."""
    doubted = captions.filter(fit__confidence__lt=CaptionFit.DOUBTFUL).exclude(status=Caption.Status.APPROVED)
    for pk, image_id, text, confidence, doubts in doubted.values_list(
        *CaptionRow._fields, "fit__confidence", "fit__doubts"
    ):
        phrases = " and ".join(f"“{text[start:end]}”" for start, end in doubts)
        message = (
            f"The model doubts this caption, and {phrases} most."
            if phrases
            else "The model doubts this caption."
        )
        yield FindingDraft(
            Kind.DOUBTFUL_DETAIL, [image_id], 1 - confidence, message, [CaptionRow(pk, image_id, text)]
        )
