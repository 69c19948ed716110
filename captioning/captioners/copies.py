"""Traces the words that captioners take from captions, so that they can be withdrawn with them."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from captioning.retrieval.candidates import Pool, Source
from captioning.retrieval.doubts import Doubt, cut_ending
from datasets.snapshots.services import FrozenImage
from moco_common.english import WORD


def caption_ids_by_text(images: Iterable[FrozenImage]) -> dict[str, int]:
    """Map each text to the id of the first caption that has it."""
    ids: dict[str, int] = {}
    for image in images:
        for caption in image.captions:
            ids.setdefault(caption.text, caption.id)
    return ids


def with_sources(doubt: Doubt, text: str, neighbours: Sequence[FrozenImage]) -> dict[str, Any]:
    """Return a doubt about `text` as it is stored, with the caption that each alternative may come from."""
    own_words = {*WORD.findall(text.lower()), "a", "an"}
    sources: dict[str, int] = {}
    for caption_text, caption_id in caption_ids_by_text(neighbours).items():
        lent_words = set(WORD.findall(caption_text.lower())) - own_words
        for phrase in doubt.alternatives:
            if lent_words.intersection(WORD.findall(phrase.lower())):
                sources.setdefault(phrase, caption_id)
    return doubt._asdict() | {"sources": sources}


def unborrowed_ending(pool: Pool, place: int, confidences: np.ndarray) -> str:
    """Return a candidate's less sure ending. It is never a caption's, since an ending has no source."""
    return cut_ending(pool, place, np.where(pool.is_from(Source.NEIGHBOURS), 0.0, confidences))
