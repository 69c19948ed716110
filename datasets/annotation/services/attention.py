"""Attention checks: now and then, the prefilled suggestion is a caption of an unlike image."""

import random

from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.crypto import salted_hmac
from rapidfuzz import fuzz

from datasets.annotation.selectors.claims import labels_of, undeleted_captions_of
from datasets.core import slots
from datasets.core.captions import dedupe_key
from datasets.models import Caption, Claim, Dataset, Image, Neighbourhood, Suggestion, WorkDay
from datasets.models.dataset import LEARNING_SPLITS
from moco_common.english import content_words
from moco_common.errors import Conflict

CANDIDATE_IMAGES = 40
MIN_WORDS = 3  # A shorter sentence can be true of almost any image.
STEM_LENGTH = 4
MAX_SHARED = 0.2  # of the words of all that is written about the other image
ACCEPTED_SIMILARITY = 90  # of 100, so that adding a comma does not pass
FAILED = (
    "That was an attention check: the suggestion described another image. "
    "It was not saved, and reviewers can see that you accepted it. "
    "Please read each suggestion against its image."
)


def set_check_if_due(claim: Claim) -> None:
    """Make a new claim an attention check, if one is due and a plainly wrong caption can be found."""
    is_prefilled = any(each["prefill"] and not each["taken"] for each in claim.suggestions)
    if claim.dataset.check_every and is_prefilled and _is_due(claim) and (found := _decoy_for(claim)):
        claim.attention, (claim.decoy_from, claim.decoy) = Claim.Attention.SET, found
        values = {"attention": claim.attention, "decoy": claim.decoy, "decoy_from": claim.decoy_from}
        Claim.objects.filter(pk=claim.pk).update(**values)


def _is_due(claim: Claim) -> bool:
    """The gap between two checks is from half to one and a half times the setting, and cannot be foreseen."""
    every = claim.dataset.check_every
    earlier = Claim.objects.filter(dataset=claim.dataset_id, user=claim.user_id, id__lt=claim.pk)
    seen = earlier.filter(~Q(state=Claim.State.ENDED) | Q(attention=Claim.Attention.FAILED))
    latest = list(seen.order_by("-id").values_list("id", "attention")[: 2 * every])
    since, last = next(((at, pk) for at, (pk, attention) in enumerate(latest) if attention), (len(latest), 0))
    secret = salted_hmac("attention", f"{claim.dataset_id}:{claim.user_id}:{last}").digest()
    return since + 1 >= random.Random(secret).randint(every - every // 2, every + every // 2)


def _stems(*texts: str) -> set[str]:
    return {word[:STEM_LENGTH] for text in texts for word in content_words(text)}


def _decoy_for(claim: Claim) -> tuple[int, str] | None:
    """Return another image's id, and a sentence about it that shares no word with this one's texts."""
    near = Neighbourhood.objects.filter(image=claim.image_id).values_list("weights", "samples").first()
    neighbours, samples = near or ([], [])
    known = _stems(
        *(each["text"] for each in claim.suggestions),
        *(each.text for each in undeleted_captions_of(image=claim.image_id)),
        *(each.name for each in labels_of(image=claim.image_id)),
        *(text for text, _ in samples),
    )
    choices = []
    for pk, texts in _random_images(claim.dataset, [claim.image_id, *(pk for pk, _ in neighbours)]).items():
        theirs = _stems(*texts)
        if (shared := len(theirs & known) / max(1, len(theirs))) <= MAX_SHARED:
            usable = [text for text in texts if len(own := _stems(text)) >= MIN_WORDS and not own & known]
            choices += [(shared, random.random(), pk, text) for text in usable]
    return min(choices)[2:] if choices else None


def _random_images(dataset: Dataset, except_ids: list[int]) -> dict[int, list[str]]:
    """Map the ids of some images that anyone may read about to their captions and suggestions."""
    ids = dataset.images.order_by("id").values_list("id", flat=True)
    start = random.randint(ids.first() or 0, ids.last() or 0)
    readable = ids.filter(excluded=False, split__in=set(LEARNING_SPLITS) - set(dataset.blind_splits))
    readable = readable.exclude(id__in=except_ids)
    chosen = [*readable.filter(id__gte=start)[:CANDIDATE_IMAGES]]
    chosen += readable.filter(id__lt=start)[: CANDIDATE_IMAGES - len(chosen)]
    found: dict[int, list[str]] = {}
    captions = Caption.objects.filter(image__in=chosen, status__in=Caption.LIVE)
    for rows in captions, Suggestion.objects.filter(image__in=chosen):
        for pk, text in rows.values_list("image_id", "text"):
            found.setdefault(pk, []).append(text)
    return found


def refuse_decoy(claim: Claim, text: str) -> None:
    """If the text is the claim's decoy, record the failure, free the slot and raise Conflict.

    Call it outside a transaction, which the error would roll back.
    """
    if not claim.decoy or fuzz.ratio(dedupe_key(text), dedupe_key(claim.decoy)) < ACCEPTED_SIMILARITY:
        return
    image, row = Image.objects.filter(pk=claim.image_id), Claim.objects.filter(pk=claim.pk)
    with transaction.atomic():
        slots.lock(image)
        row.update(attention=Claim.Attention.FAILED)
        row.filter(state=Claim.State.OPEN).update(state=Claim.State.ENDED)
        slots.recount(image)
        # This puts the person on the Team page, even if they have no caption yet.
        WorkDay.objects.get_or_create(
            dataset_id=claim.dataset_id, user_id=claim.user_id, day=timezone.localdate()
        )
    raise Conflict(FAILED, failed_check=True)


def record_pass(claim: Claim) -> None:
    if claim.attention == Claim.Attention.SET:
        Claim.objects.filter(pk=claim.pk, attention=claim.attention).update(attention=Claim.Attention.PASSED)
