"""Finds which images look alike. Memory grows with the number of images, not with the number of pairs."""

from collections.abc import Callable, Iterator

import numpy as np

from captioning.ml.encoders.vectors import evenly_spaced, in_blocks, l2_normalize
from captioning.ml.retrieval.index import NeighbourIndex

SIZE = 128
MAX_FITTED = 10_000


class Reducer:
    """Shortens features to unit rows of at most SIZE numbers by SVD, so cosines stay nearly as they were."""

    def __init__(self, features: np.ndarray) -> None:
        from sklearn.utils.extmath import randomized_svd

        sample = l2_normalize(features[evenly_spaced(len(features), MAX_FITTED)])
        self.axes = randomized_svd(sample, SIZE, random_state=0)[2].T

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return in_blocks(lambda block: l2_normalize(l2_normalize(block) @ self.axes), features)


def closest_pairs(
    vectors: np.ndarray, *, each: int, floor: float, report: Callable[[int], None] = lambda done: None
) -> Iterator[tuple[int, int]]:
    """Pair every row with up to `each` nearest others whose cosine is `floor` or more. A pair comes once."""
    seen, rows = set(), range(len(vectors))
    for row, (others, cosines) in enumerate(NeighbourIndex(vectors, rows).search(vectors, each, rows)):
        report(row)
        for other in others[cosines >= floor].tolist():
            if (other, row) not in seen:
                seen.add((row, other))
                yield row, other
