"""Which images look alike, by their vectors. Memory grows with the number of images, not of pairs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from captioning.ml.encoders.vectors import evenly_spaced, in_blocks, l2_normalize

SIZE = 128
MAX_FITTED = 10_000
BLOCK_CELLS = 16_000_000  # similarities held at once


@dataclass(frozen=True)
class Reducer:
    """Keeps the directions that hold most of a dataset's features, so cosines stay nearly as they were."""

    axes: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray) -> "Reducer":
        sample = l2_normalize(features[evenly_spaced(len(features), MAX_FITTED)])
        return cls(np.ascontiguousarray(np.linalg.eigh(sample.T @ sample)[1][:, -SIZE:]))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return in_blocks(lambda block: l2_normalize(l2_normalize(block) @ self.axes), features)


def closest_pairs(
    vectors: np.ndarray, *, each: int, floor: float, report: Callable[[int], None] = lambda done: None
) -> Iterator[tuple[int, int]]:
    """Every row with up to `each` nearest others whose cosine is `floor` or more. A pair comes once."""
    seen, step = set(), max(1, BLOCK_CELLS // len(vectors))
    for start in range(0, len(vectors), step):
        report(start)
        cosines = vectors[start : start + step] @ vectors.T
        for row, line in enumerate(cosines, start):
            line[row] = -1
            for _ in range(each):
                other = int(line.argmax())
                if line[other] < floor:
                    break
                line[other] = -1
                if (other, row) not in seen:
                    seen.add((row, other))
                    yield row, other
