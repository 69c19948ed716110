"""Counts the keystrokes that the editor needs to produce a known caption."""

import heapq
from collections.abc import Sequence

from rapidfuzz.distance import Prefix

from datasets.annotation.completion import Phrases, Predicted, continuation

CHOOSING_KEYS = 2  # Alt and a digit


def plain_keys(caption: str) -> int:
    """Return the keystrokes needed with no help: each character, and Enter. Shift is never counted."""
    return len(caption) + 1


def fewest_keys(
    caption: str,
    suggestions: Sequence[str],
    sources: list[Phrases],
    *,
    prefill: str = "",
    predicted: Predicted | None = None,
) -> int:
    """Return the fewest keys that give `caption`, when the box starts with `prefill`.

    The keys are characters, Backspace, Esc, Tab, → and Enter.
    """
    goal = caption + " "  # a space at the end is dropped on submitting

    def after_backspacing(text: str, keys: int) -> tuple[int, int]:
        right = Prefix.similarity(text, goal)
        return keys + len(text) - right, right

    waiting = [(1 if prefill else 0, 0)]  # keys so far, and how much of the caption is in the box
    waiting += [after_backspacing(text, CHOOSING_KEYS * (text != prefill)) for text in suggestions]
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
