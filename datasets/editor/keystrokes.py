"""Counts the keystrokes that the editor needs to produce a known caption."""

import heapq
from collections.abc import Iterator, Mapping, Sequence

from rapidfuzz.distance import Prefix

from datasets.core.suggestions import SuggestionDraft
from datasets.editor.completion import Phrases, Predicted, continuation

CHOOSING_KEYS = 2  # Alt and a digit


def plain_keys(caption: str) -> int:
    """Return the keystrokes needed with no help: each character, and Enter. Shift is never counted."""
    return len(caption) + 1


def texts_within_reach(suggestions: Sequence[SuggestionDraft]) -> dict[str, int]:
    """Map each text that the suggestions can put in the box to the keys that this takes, with no typing."""
    in_box = next((suggestion for suggestion in suggestions if suggestion.prefill), None)
    keys = {"": 1 if in_box else 0}  # Esc
    for suggestion in suggestions:
        choosing = 0 if suggestion is in_box else CHOOSING_KEYS
        for text, mending in _mended_forms(suggestion):
            keys[text] = min(choosing + mending, keys.get(text, choosing + mending))
    return keys


def _mended_forms(suggestion: SuggestionDraft) -> Iterator[tuple[str, int]]:
    """Yield the suggestion, and what its ending or one mended doubt makes of it, with the keys for that."""
    text = suggestion.text
    yield text, 0
    if suggestion.ending:
        yield text.rstrip(" .") + suggestion.ending, 1  # →
    for selecting, doubt in enumerate(suggestion.doubts, start=1):  # ↓ for each
        for alternative in doubt["alternatives"]:
            yield text[: doubt["start"]] + alternative + text[doubt["end"] :], selecting + 1
        if doubt["clause"]:
            start, end = doubt["clause"]
            yield text[:start] + text[end:], selecting + 1


def fewest_keys(
    caption: str, starts: Mapping[str, int], sources: list[Phrases], predicted: Predicted | None = None
) -> int:
    """Return the fewest keys that give `caption`, going on from any of `starts`, each at its cost in keys.

    The keys from there on are characters, Backspace, Tab, → and Enter.
    """
    goal = caption + " "  # a space at the end is dropped on submitting

    def after_backspacing(text: str, keys: int) -> tuple[int, int]:
        right = Prefix.similarity(text, goal)
        return keys + len(text) - right, right

    # Each item is the keys so far, and how much of the caption is in the box.
    waiting = [after_backspacing(text, keys) for text, keys in starts.items()]
    heapq.heapify(waiting)
    seen = set()
    while True:
        keys, typed = heapq.heappop(waiting)
        if typed >= len(caption):
            return keys + 1
        if typed in seen:
            continue
        seen.add(typed)
        heapq.heappush(waiting, (keys + 1, typed + 1))
        pieces = continuation(goal[:typed], sources, predicted)
        by_tab = goal[:typed] + next(pieces, "")
        heapq.heappush(waiting, after_backspacing(by_tab, keys + 1))
        if goal.startswith(by_tab):
            heapq.heappush(waiting, after_backspacing(by_tab + "".join(pieces), keys + 1))
