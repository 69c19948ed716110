from collections.abc import Iterable, Mapping
from typing import NamedTuple

from django.db import transaction

from datasets.core.captions import dedupe_key
from datasets.models import Suggestion
from worker.db import bulk
from worker.db.id_lists import id_list

MAX_SUGGESTIONS = 5


class SuggestionDraft(NamedTuple):
    text: str
    model: str
    confidence: float | None = None
    automatic: bool = False
    prefill: bool = True
    borrowed_from: int | None = None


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
        rows += [
            # A model's confidence can be a NumPy number, which database drivers do not take.
            (image_id, rank, text, model, None if confidence is None else float(confidence), *rest)
            for rank, (text, model, confidence, *rest) in enumerate(best)
        ]
    Suggestion.objects.filter(image_id__in=id_list(by_image)).delete()
    bulk.insert_rows(Suggestion, ["image_id", "rank", *SuggestionDraft._fields], rows)
    return len(rows)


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
