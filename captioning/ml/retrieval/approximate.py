"""Proposes likely neighbours among very many vectors, with Faiss."""

import math
from typing import Any

import numpy as np

from captioning.ml.encoders.vectors import evenly_spaced

TRAINING_ROWS_A_LIST = 40
PROBED_LISTS = 24
MAX_CODES = 256  # for each vector, of four bits each
_BLOCK_ROWS = 10_000


class Shortlister:
    """Sorts vectors into lists by k-means, and keeps each as a short code that is quick to scan."""

    def __init__(self, keys: np.ndarray) -> None:
        import faiss

        lists = math.isqrt(len(keys)) // 2
        numbers_a_code = max(2, math.ceil(keys.shape[1] / MAX_CODES))
        codes = math.ceil(keys.shape[1] / numbers_a_code)
        self._width = codes * numbers_a_code
        sample = keys[evenly_spaced(len(keys), TRAINING_ROWS_A_LIST * lists)]
        self._index: Any = faiss.index_factory(
            self._width, f"IVF{lists},PQ{codes}x4fsr", faiss.METRIC_INNER_PRODUCT
        )
        self._index.train(self._padded(sample))
        self.add(keys)

    def add(self, keys: np.ndarray) -> None:
        for start in range(0, len(keys), _BLOCK_ROWS):
            self._index.add(self._padded(keys[start : start + _BLOCK_ROWS]))

    def shortlists(self, queries: np.ndarray, size: int, *, thorough: bool) -> list[np.ndarray]:
        """Return up to `size` rows for each query, from its closest lists or, if `thorough`, from all."""
        self._index.nprobe = self._index.nlist if thorough else PROBED_LISTS
        return [rows[rows >= 0] for rows in self._index.search(self._padded(queries), size)[1]]

    def _padded(self, vectors: np.ndarray) -> np.ndarray:
        return np.pad(vectors.astype(np.float32), ((0, 0), (0, self._width - vectors.shape[1])))
