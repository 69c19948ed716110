"""How well each caption fits its image, stored for the risk order and for people's records.

The audit scores every caption. In between, a background job scores the team's new ones.
"""

from collections.abc import Sequence
from datetime import timedelta
from functools import partial

import numpy as np
from django.conf import settings
from django.db.models import F, QuerySet
from django.utils import timezone

from captioning.audit.caption_checks import MIN_TYPICAL_PRETRAINED
from captioning.embeddings.content import ContentEncoders
from captioning.embeddings.weights import has_local_weights
from captioning.ml.encoders.vectors import l2_normalize
from datasets.core.selectors import dataset_of
from datasets.models import Caption, CaptionFit, Dataset, Role
from worker.context import JobContext
from worker.db.id_lists import id_list
from worker.kinds import JobKind, NoParams
from worker.registry import periodic

# These count the captioned images that show what is typical.
MIN_REFERENCES = 20
MAX_REFERENCES = 100
LATEST_CLAIMS = 500  # of each person, so that looking for new captions never reads the whole dataset
RECENT = timedelta(days=7)
BATCH_SIZE = 32
CAPTIONS_PER_RUN = 128  # The suggestions share this worker, and people wait for them.
STORED_AT_ONCE = 2000


FIT = JobKind("fit", NoParams, role=Role.REVIEWER, queue="models")


def store_fits(fits: Sequence[CaptionFit], job: JobContext) -> None:
    for first in range(0, len(fits), STORED_AT_ONCE):
        batch = fits[first : first + STORED_AT_ONCE]
        with job.writing():
            # An image can be purged while its captions are scored.
            kept = set(Caption.objects.filter(id__in=id_list(fit.pk for fit in batch)).values_list("id"))
            CaptionFit.objects.bulk_create(
                [fit for fit in batch if (fit.pk,) in kept],
                update_conflicts=True,
                unique_fields=["caption"],
                update_fields=["version", "score"],
            )


def unscored_captions(dataset: Dataset) -> QuerySet[Caption]:
    """Return the team's latest captions whose current version has no fit yet."""
    return latest_captions(dataset).exclude(fit__version=F("version"))


def latest_captions(dataset: Dataset) -> QuerySet[Caption]:
    """Return the latest captions of everyone who has worked in the dataset lately."""
    people = dataset.work_days.filter(day__gte=timezone.localdate() - RECENT).values_list("user", flat=True)
    answered = dataset.claims.exclude(caption=None).order_by("-id").values_list("caption", flat=True)
    ids = [pk for user in set(people) for pk in answered.filter(user=user)[:LATEST_CLAIMS]]
    return Caption.objects.filter(id__in=id_list(ids)).exclude(status=Caption.Status.DELETED)


def _reference_images(dataset: Dataset) -> list[int]:
    captioned = dataset.images.filter(excluded=False, caption_count__gt=0).order_by("id")
    return list(captioned.values_list("id", flat=True)[:MAX_REFERENCES])


@periodic(seconds=30)
def keep_fits_fresh() -> None:
    """Start scoring wherever the team has written new captions. It never starts a download."""
    if not settings.MOCO_IMAGE_TEXT_MODEL:
        return
    for dataset in Dataset.objects.filter(work_days__day__gte=timezone.localdate() - RECENT).distinct():
        title = f"Compare the new captions of {dataset.name} with their images"
        FIT.start_if_due(NoParams(), dataset=dataset, title=title, is_due=partial(_is_due, dataset))


def _is_due(dataset: Dataset) -> bool:
    return (
        unscored_captions(dataset).exists()
        and len(_reference_images(dataset)) >= MIN_REFERENCES
        and has_local_weights(settings.MOCO_IMAGE_TEXT_MODEL)
    )


@FIT.handler
def score_new_captions(job: JobContext, params: NoParams) -> dict[str, int]:
    dataset = dataset_of(job)
    encoders = ContentEncoders(settings.MOCO_IMAGE_TEXT_MODEL)
    live = Caption.objects.filter(image__in=_reference_images(dataset), status__in=Caption.LIVE)
    references = dict(live.order_by("-id").values_list("image__sha256", "text"))  # each image's first
    if not references:
        return {"captions": 0}
    # Measured from the dataset's mean image, a caption of some other image scores about 0.
    mean = encoders.joint_images(list(references), job).astype(np.float32).mean(axis=0)

    def cosines(hashes: Sequence[str], texts: Sequence[str]) -> np.ndarray:
        images = l2_normalize(encoders.joint_images(hashes, job) - mean)
        return (images * encoders.joint_texts(texts, job)).sum(axis=1)

    typical = float(np.median(cosines(list(references), list(references.values()))))
    can_tell = typical >= MIN_TYPICAL_PRETRAINED
    waiting = unscored_captions(dataset).order_by("id").values_list("id", "version", "image__sha256", "text")
    rows = list(waiting[:CAPTIONS_PER_RUN])
    scored = 0
    while scored < len(rows) and not job.should_yield():
        ids, versions, hashes, texts = zip(*rows[scored : scored + BATCH_SIZE], strict=True)
        scores = (cosines(hashes, texts) / typical).tolist() if can_tell else [None] * len(ids)
        fits = zip(ids, versions, scores, strict=True)
        store_fits([CaptionFit(caption_id=pk, version=at, score=score) for pk, at, score in fits], job)
        scored += len(ids)
    return {"captions": scored}
