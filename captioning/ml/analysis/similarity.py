"""Finds which images look alike. Memory grows with the number of images, not with the number of pairs."""

from collections.abc import Callable, Iterator

import numpy as np

from captioning.ml.neighbours.index import NeighbourIndex


def closest_pairs(
    vectors: np.ndarray, *, each: int, floor: float, report: Callable[[int], None] = lambda done: None
) -> Iterator[tuple[int, int]]:
    """Pair every row with up to `each` nearest others whose cosine is `floor` or more. A pair comes once."""
    seen = set()
    rows = range(len(vectors))
    for row, (others, cosines) in enumerate(NeighbourIndex(vectors, rows).search(vectors, each, rows)):
        report(row)
        for other in others[cosines >= floor].tolist():
            if (other, row) not in seen:
                seen.add((row, other))
                yield row, other
