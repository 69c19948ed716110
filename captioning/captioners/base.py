"""The base class of everything that writes captions."""

from collections.abc import Collection, Sequence
from typing import Any

from datasets.core.suggestions import SuggestionDraft
from datasets.snapshots.services import FrozenImage
from worker.context import JobContext

WRITING_STAGE = "Writing captions"


class Captioner:
    decoding: dict[str, Any] = {}  # the settings that shape its captions, as JSON values
    seed: int | None = None  # of its training; None if nothing in it is random
    learned_hashes: Collection[str] = frozenset()  # of the images whose captions it learned from
    learned_captions: Sequence[str] = ()
    save_every = 10_000  # fewer for a slow one, so that a stopped job loses little

    def caption(self, images: Sequence[FrozenImage], job: JobContext) -> list[list[SuggestionDraft]]:
        """Return each image's suggestions, best first, and report progress. An image may get none."""
        raise NotImplementedError
