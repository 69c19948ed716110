"""Small NumPy helpers for arrays that hold one vector in each row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

TextEncoding = Callable[[Sequence[str]], np.ndarray]


def l2_normalize(vectors: np.ndarray) -> np.ndarray:
    vectors = np.asarray(vectors, dtype=np.float32)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


BLOCK_ROWS = 2000
MAX_SVD_ROWS = 10_000


def evenly_spaced(count: int, most: int) -> np.ndarray:
    """At most `most` of `count` row numbers, evenly spaced."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def in_blocks(function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> np.ndarray:
    return np.concatenate([function(rows[at : at + BLOCK_ROWS]) for at in range(0, len(rows), BLOCK_ROWS)])


@dataclass(frozen=True)
class Standardizer:
    """Scales features (image, width) by the mean and deviation of those it was fitted to, to unit rows."""

    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray) -> Self:
        features = features.astype(np.float32)
        # The floor keeps a feature that a few images happen to share from deciding everything.
        return cls(features.mean(axis=0), features.std(axis=0) + 0.1 * features.std() + 1e-9)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return l2_normalize((features - self.mean) / self.deviation)


@dataclass(frozen=True)
class Reducer:
    """Shortens features to unit rows by SVD, keeping cosines nearly the same."""

    axes: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray, size: int = 128) -> Self:
        from sklearn.utils.extmath import randomized_svd

        sample = l2_normalize(features[evenly_spaced(len(features), MAX_SVD_ROWS)])
        return cls(randomized_svd(sample, size, random_state=0)[2].T)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return in_blocks(lambda block: l2_normalize(l2_normalize(block) @ self.axes), features)
