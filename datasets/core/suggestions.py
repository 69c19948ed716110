"""Storing suggestions, and the copies of them that claims keep, which are called offers."""

import json
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse

from datasets.core.borrowing import UNKNOWN_CAPTION, lenders_of
from datasets.core.captions import dedupe_key
from datasets.models import Caption, Claim, Dataset, Suggestion
from datasets.models.suggestions import BORROWED, source_name, verdict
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
    source_caption: int | None = None  # the id of the caption that it copies
    log_odds: float | None = None
    # A doubt's `sources` maps each alternative whose word came from a caption to that caption's id.
    doubts: Sequence[dict[str, Any]] = ()
    ending: str = ""


def as_offer(suggestion: Suggestion | SuggestionDraft) -> Offer:
    """Return the copy of a suggestion that a claim keeps."""
    return {
        "text": suggestion.text,
        "model": suggestion.model,
        "confidence": suggestion.confidence,
        "taken": False,
        "prefill": suggestion.prefill,
        "source_caption": suggestion.source_caption,
        "log_odds": suggestion.log_odds,
        "doubts": list(suggestion.doubts),
        "ending": suggestion.ending,
    }


def source_of(offer: Offer) -> int | None:
    """Return the id of the caption that an offer copies. A claim of an earlier release does not say."""
    return offer.get("source_caption", UNKNOWN_CAPTION if offer["model"] == BORROWED else None)


def readable_offers(offers: Sequence[Offer], dataset: Dataset) -> list[Offer]:
    """Return the offers without the words of captions that may no longer be lent, each with `source_url`."""
    sources = {source_of(offer) for offer in offers}
    for offer in offers:
        for doubt in offer.get("doubts", ()):
            sources.update(doubt.get("sources", {}).values())
    lenders = lenders_of(list(filter(None, sources)), dataset)
    readable = []
    for offer in offers:
        source = source_of(offer)
        if source is None or source in lenders:
            lender = lenders.get(source or UNKNOWN_CAPTION)
            source_url = reverse("image-file", args=[lender, "thumb"]) if lender else None
            doubts = [_readable_doubt(doubt, lenders) for doubt in offer.get("doubts", ())]
            readable.append(offer | {"source_url": source_url, "doubts": doubts})
    return readable


def _readable_doubt(doubt: dict[str, Any], lendable: Container[int]) -> dict[str, Any]:
    sources = doubt.get("sources", {})
    withdrawn = {phrase for phrase, caption_id in sources.items() if caption_id not in lendable}
    return doubt | {
        "alternatives": [phrase for phrase in doubt["alternatives"] if phrase not in withdrawn],
        "sources": {phrase: caption_id for phrase, caption_id in sources.items() if phrase not in withdrawn},
    }


def forget_deleted_sources(claims: QuerySet[Claim]) -> None:
    """Erase the claims' copies of captions that no longer exist."""
    for claim in claims.only("suggestions").iterator():
        sources = {source for offer in claim.suggestions if (source := source_of(offer))}
        gone = sources - set(Caption.objects.filter(id__in=sources).values_list("id", flat=True))
        if gone:
            claim.suggestions = [offer for offer in claim.suggestions if source_of(offer) not in gone]
            claim.save(update_fields=["suggestions"])


def offer_payload(offer: Offer) -> dict[str, Any]:
    """Return one of `readable_offers` as the API and the editor get it. Older claims have fewer keys."""
    doubts = [{key: value for key, value in doubt.items() if key != "sources"} for doubt in offer["doubts"]]
    return {
        "text": offer["text"],
        "model": offer["model"],
        "source": source_name(offer["model"]),
        "confidence": offer["confidence"],
        "verdict": verdict(offer["confidence"], offer.get("log_odds")),
        "taken": offer["taken"],
        "prefill": offer.get("prefill", True),
        "source_url": offer["source_url"],
        "doubts": doubts,
        "ending": offer.get("ending", ""),
    }


def prefilled(offers: Iterable[Offer]) -> Offer | None:
    """Return the offer that starts in the editor's box."""
    return next((offer for offer in offers if offer.get("prefill", True) and not offer["taken"]), None)


@transaction.atomic
def replace_suggestions(*, by_image: Mapping[int, Iterable[SuggestionDraft]]) -> int:
    """Give each image id these suggestions and no others, best first. Return how many were stored."""
    rows = []
    for image_id, candidates in by_image.items():
        best = _best_of_each_writer(candidates)
        rows += [(image_id, rank, *_as_row(suggestion)) for rank, suggestion in enumerate(best)]
    Suggestion.objects.filter(image_id__in=id_list(by_image)).delete()
    bulk.insert_rows(Suggestion, ["image_id", "rank", *SuggestionDraft._fields], rows)
    return len(rows)


def _writer_of(suggestion: SuggestionDraft) -> str | None:
    """All that `auto` makes counts as one writer's."""
    return None if suggestion.automatic else suggestion.model


def _best_of_each_writer(candidates: Iterable[SuggestionDraft]) -> list[SuggestionDraft]:
    """Keep up to five different ones of each writer, so that no writer's can crowd another's out."""
    keys: dict[str | None, set[str]] = defaultdict(set)
    best = []
    for candidate in candidates:
        key = dedupe_key(candidate.text)
        own = keys[_writer_of(candidate)]
        if key and key not in own and len(own) < MAX_SUGGESTIONS:
            own.add(key)
            best.append(candidate)
    return best


def _as_row(suggestion: SuggestionDraft) -> list[object]:
    # A model's confidence can be a NumPy number, which database drivers do not take.
    confidence = None if suggestion.confidence is None else float(suggestion.confidence)
    doubts = json.dumps(list(suggestion.doubts))
    values = suggestion._asdict() | {"confidence": confidence, "doubts": doubts}
    return list(values.values())


def _stored(image_ids: Iterable[int]) -> dict[int, list[SuggestionDraft]]:
    found = defaultdict(list)
    rows = Suggestion.objects.filter(image_id__in=id_list(image_ids))
    for image_id, *fields in rows.values_list("image_id", *SuggestionDraft._fields):
        found[image_id].append(SuggestionDraft._make(fields))
    return found


@transaction.atomic
def merge_suggestions(*, by_image: Mapping[int, list[SuggestionDraft]]) -> int:
    """Put suggestions in front, in place of their own writer's earlier ones. Return how many were added."""
    stored = _stored(by_image)
    merged = {}
    for image_id, new in by_image.items():
        writers = set(map(_writer_of, new))
        merged[image_id] = new + [old for old in stored[image_id] if _writer_of(old) not in writers]
    replace_suggestions(by_image=merged)
    return sum(len(_best_of_each_writer(new)) for new in by_image.values())


@transaction.atomic
def refresh_suggestions(*, by_image: Mapping[int, list[SuggestionDraft]]) -> None:
    """Replace each image's automatic suggestions where they stand. An image's first ones go last."""
    stored = _stored(by_image)
    refreshed = {}
    for image_id, new in by_image.items():
        in_front = list(takewhile(lambda old: not old.automatic, stored[image_id]))
        behind = [old for old in stored[image_id][len(in_front) :] if not old.automatic]
        refreshed[image_id] = in_front + new + behind
    replace_suggestions(by_image=refreshed)
