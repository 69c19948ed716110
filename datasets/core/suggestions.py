"""Storing suggestions, and the copies of them that claims keep, which are called offers."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from django.db import transaction
from django.urls import reverse

from datasets.core.captions import dedupe_key
from datasets.models import Suggestion
from datasets.models.suggestions import source_name, verdict
from worker.db import bulk
from worker.db.id_lists import id_list

MAX_SUGGESTIONS = 5

Offer = dict[str, Any]


class SuggestionDraft(NamedTuple):
    text: str
    model: str
    confidence: float | None = None
    automatic: bool = False
    prefill: bool = True
    borrowed_from: int | None = None
    log_odds: float | None = None
    doubts: Sequence[dict[str, Any]] = ()
    ending: str = ""


def as_offer(suggestion: Suggestion | SuggestionDraft, *, taken: bool = False) -> Offer:
    """Return the copy of a suggestion that a claim keeps."""
    lender = suggestion.borrowed_from
    return {
        "text": suggestion.text,
        "model": suggestion.model,
        "confidence": suggestion.confidence,
        "taken": taken,
        "prefill": suggestion.prefill,
        "source_url": reverse("image-file", args=[lender, "thumb"]) if lender else None,
        "log_odds": suggestion.log_odds,
        "doubts": list(suggestion.doubts),
        "ending": suggestion.ending,
    }


def offer_payload(offer: Offer) -> dict[str, Any]:
    """Return an offer as the API and the editor get it. A claim of an earlier release has fewer keys."""
    return {
        "text": offer["text"],
        "model": offer["model"],
        "source": source_name(offer["model"]),
        "confidence": offer["confidence"],
        "verdict": verdict(offer["confidence"], offer.get("log_odds")),
        "taken": offer["taken"],
        "prefill": offer.get("prefill", True),
        "source_url": offer.get("source_url"),
        "doubts": offer.get("doubts", []),
        "ending": offer.get("ending", ""),
    }


def prefilled(offers: Iterable[Offer]) -> Offer | None:
    """Return the offer that starts in the editor's box."""
    return next((offer for offer in offers if offer.get("prefill", True) and not offer["taken"]), None)


@transaction.atomic
def replace_suggestions(*, by_image: Mapping[int, Iterable[SuggestionDraft]]) -> int:
    """Give each image id up to five different suggestions, best first, and return how many were stored."""
    rows = []
    for image_id, candidates in by_image.items():
        different: dict[str, SuggestionDraft] = {}
        for candidate in candidates:
            if key := dedupe_key(candidate.text):
                different.setdefault(key, candidate)
        best = list(different.values())[:MAX_SUGGESTIONS]
        rows += [(image_id, rank, *_as_row(suggestion)) for rank, suggestion in enumerate(best)]
    Suggestion.objects.filter(image_id__in=id_list(by_image)).delete()
    bulk.insert_rows(Suggestion, ["image_id", "rank", *SuggestionDraft._fields], rows)
    return len(rows)


def _as_row(suggestion: SuggestionDraft) -> list[object]:
    # A model's confidence can be a NumPy number, which database drivers do not take.
    confidence = None if suggestion.confidence is None else float(suggestion.confidence)
    values = suggestion._asdict() | {"confidence": confidence, "doubts": json.dumps(list(suggestion.doubts))}
    return list(values.values())


@transaction.atomic
def merge_suggestions(*, by_image: Mapping[int, list[SuggestionDraft]]) -> None:
    """Add suggestions in front of each image's others, replacing earlier ones from the same model."""
    merged = {image_id: list(new) for image_id, new in by_image.items()}
    stored = Suggestion.objects.filter(image_id__in=id_list(by_image))
    for image_id, *fields in stored.values_list("image_id", *SuggestionDraft._fields):
        if (old := SuggestionDraft._make(fields)).model not in {each.model for each in by_image[image_id]}:
            merged[image_id].append(old)
    replace_suggestions(by_image=merged)


@transaction.atomic
def refresh_suggestions(*, by_image: Mapping[int, list[SuggestionDraft]]) -> None:
    """Replace each image's automatic suggestions. Imported and requested ones stay in front."""
    chosen: dict[int, list[SuggestionDraft]] = {image_id: [] for image_id in by_image}
    stored = Suggestion.objects.filter(image_id__in=id_list(by_image), automatic=False)
    for image_id, *fields in stored.values_list("image_id", *SuggestionDraft._fields):
        chosen[image_id].append(SuggestionDraft._make(fields))
    replace_suggestions(by_image={image_id: chosen[image_id] + new for image_id, new in by_image.items()})
