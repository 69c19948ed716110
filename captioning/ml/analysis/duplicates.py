"""Finds near-duplicate images. Vectors propose a few pairs for each image, and pixels decide."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from captioning.ml.analysis.pixels import View, pixel_similarity
from captioning.ml.analysis.similarity import closest_pairs
from captioning.ml.encoders.vectors import Reducer

SAME = 0.8
KEPT_VIEWS = 1500

Progress = Callable[[int, int, str], None]


def likely_pairs(features: np.ndarray, signatures: np.ndarray, progress: Progress) -> list[tuple[int, int]]:
    """Propose pairs of rows. Features survive crops and shifts, and signatures survive lost detail."""

    def report(stage: str, done: int) -> None:
        progress(done, len(features), stage)

    compact = Reducer.fit(features)(features)
    pairs = [
        *closest_pairs(compact, each=3, floor=0.85, report=partial(report, "Looking for similar scenes")),
        *closest_pairs(signatures, each=2, floor=0.9, report=partial(report, "Looking for similar pixels")),
    ]
    return list({frozenset(pair): pair for pair in pairs}.values())


def find_copies(
    features: np.ndarray, signatures: np.ndarray, view_of: Callable[[int], View], progress: Progress
) -> dict[tuple[int, int], float]:
    """Return the pairs of rows that show the same view, with their similarity."""
    view_of = lru_cache(KEPT_VIEWS)(view_of)
    pairs = likely_pairs(features, signatures, progress)
    copies = {}
    for done, (first, second) in enumerate(pairs):
        progress(done, len(pairs), "Comparing likely copies")
        if (score := pixel_similarity(view_of(first), view_of(second))) >= SAME:
            copies[first, second] = score
    return copies
