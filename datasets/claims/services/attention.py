"""Attention checks: now and then, the prefilled suggestion is a caption of an unlike image."""

import random
from collections import defaultdict
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone
from django.utils.crypto import salted_hmac

from datasets.claims.selectors.claims import labels_of, undeleted_captions_of
from datasets.core import slots
from datasets.core.borrowing import UNKNOWN_CAPTION, is_own_or_lent, lending_images
from datasets.core.suggestions import Offer, prefilled, readable_offers
from datasets.models import Caption, Claim, Dataset, Image, Neighbourhood, Suggestion, WorkDay
from datasets.models.suggestions import verdict
from moco_common.english import content_words, is_lone_word
from moco_common.errors import Conflict

CANDIDATE_IMAGES = 40
MIN_WORDS = 3  # A shorter sentence can be true of almost any image.
STEM_LENGTH = 4
MAX_SHARED = 0.2  # of the words of all that is written about the other image
# A text has taken the decoy in if this share of the decoy's words are in it, or of its own are the decoy's.
ACCEPTED_SHARE = 0.6
MIN_ACCEPTED_WORDS = 2
FAILED = (
    "That was an attention check: the suggestion described another image. "
    "It was not saved, and reviewers can see that you accepted it. "
    "Please read each suggestion against its image."
)


class _Sentence(NamedTuple):
    image_id: int
    text: str
    source_caption: int | None
    marks: dict[str, Any] | None = None  # its own, if it is a suggestion with the real one's verdict


def set_check_if_due(claim: Claim) -> None:
    """Make a new claim an attention check, if one is due and a plainly wrong caption can be found."""
    real = prefilled(claim.suggestions)
    if not (claim.dataset.check_every and real and _is_due(claim)):
        return
    if decoy := _decoy_for(claim, verdict(real["confidence"], real.get("log_odds"))):
        claim.attention = Claim.Attention.SET
        claim.decoy = decoy.text
        claim.decoy_from = decoy.image_id
        claim.decoy_marks = (decoy.marks or {}) | {"source_caption": decoy.source_caption}
        claim.save(update_fields=["attention", "decoy", "decoy_from", "decoy_marks"])


def shown_offers(claim: Claim) -> list[Offer]:
    """Return a claim's readable offers. In an attention check, the decoy stands in for the one in the box."""
    offers = readable_offers(claim.suggestions, claim.dataset)
    real = prefilled(offers)
    if claim.attention != Claim.Attention.SET or not real:
        return offers
    unmarked = {"text": claim.decoy, "doubts": [], "ending": "", "source_caption": UNKNOWN_CAPTION}
    readable = readable_offers([real | unmarked | claim.decoy_marks], claim.dataset)
    if not readable:
        return offers
    # It has a thumbnail just when the real one has, so that nothing gives it away.
    source_url = real["source_url"] and reverse("image-file", args=[claim.decoy_from, "thumb"])
    decoy = readable[0] | {"source_url": source_url}
    return [decoy if offer is real else offer for offer in offers]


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


def _decoy_for(claim: Claim, real_verdict: str) -> _Sentence | None:
    """Return a sentence about another image that shares no word with this one's texts."""
    near = Neighbourhood.objects.filter(image=claim.image_id).values_list("weights", "samples").first()
    neighbours, samples = near or ([], [])
    known = _stems(
        *(offer["text"] for offer in claim.suggestions),
        *(caption.text for caption in undeleted_captions_of(image=claim.image_id)),
        *(label.name for label in labels_of(image=claim.image_id)),
        *(text for text, _ in samples if not is_lone_word(text)),
    )
    choices = []
    alike = [claim.image_id, *(pk for pk, _ in neighbours)]
    for sentences in _random_images(claim.dataset, alike, real_verdict).values():
        theirs = _stems(*(sentence.text for sentence in sentences))
        shared = len(theirs & known) / max(1, len(theirs))
        for sentence in sentences:
            own = _stems(sentence.text)
            if shared <= MAX_SHARED and len(own) >= MIN_WORDS and not own & known:
                # Another image's own suggestion is best, since it has a real one's underlines and ending.
                choices.append(((sentence.marks is None, shared, random.random()), sentence))
    return min(choices, key=lambda choice: choice[0])[1] if choices else None


def _random_images(dataset: Dataset, except_ids: list[int], real_verdict: str) -> dict[int, list[_Sentence]]:
    """Map the ids of some images that anyone may read about to their captions and suggestions."""
    ids = dataset.images.order_by("id").values_list("id", flat=True)
    start = random.randint(ids.first() or 0, ids.last() or 0)
    lending = lending_images().filter(dataset=dataset).exclude(id__in=except_ids)
    readable = lending.order_by("id").values_list("id", flat=True)
    chosen = [*readable.filter(id__gte=start)[:CANDIDATE_IMAGES]]
    chosen += readable.filter(id__lt=start)[: CANDIDATE_IMAGES - len(chosen)]
    found = defaultdict(list)
    captions = Caption.objects.filter(image__in=chosen, status__in=Caption.LIVE)
    for image_id, text, pk in captions.values_list("image_id", "text", "id"):
        found[image_id].append(_Sentence(image_id, text, pk))
    for suggestion in Suggestion.objects.filter(is_own_or_lent("source_caption"), image__in=chosen):
        marks = None
        # Underlines go with a verdict. Beside "usually true" or "not checked", they would give it away.
        if suggestion.prefill and suggestion.verdict == real_verdict:
            marks = {"doubts": suggestion.doubts, "ending": suggestion.ending}
        sentence = _Sentence(suggestion.image_id, suggestion.text, suggestion.source_caption, marks)
        found[suggestion.image_id].append(sentence)
    return found


def _takes_in(text: str, decoy: str) -> bool:
    """Say whether a text still says what the decoy did, whatever was added to it or dropped from it."""
    written = _stems(text)
    planted = _stems(decoy)
    kept = len(written & planted)
    return kept >= MIN_ACCEPTED_WORDS and kept >= ACCEPTED_SHARE * min(len(written), len(planted))


def refuse_decoy(claim: Claim, text: str) -> None:
    """If the text takes in the claim's decoy, record the failure, free the slot and raise Conflict.

    Call it outside a transaction, which the error would roll back.
    """
    if not claim.decoy or not _takes_in(text, claim.decoy):
        return
    image = Image.objects.filter(pk=claim.image_id)
    row = Claim.objects.filter(pk=claim.pk)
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
