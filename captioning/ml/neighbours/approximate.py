"""Proposes likely neighbours among very many vectors, with Faiss."""

import math
import sys
from pathlib import Path
from typing import Any, Self

import numpy as np

from captioning.ml.encoders.vectors import evenly_spaced

# On macOS, Faiss and torch each bring an OpenMP library, and a process that has both crashes.
HAS_FAISS = sys.platform != "darwin"
TRAINING_ROWS_A_LIST = 40
PROBED_LISTS = 24
MAX_CODES = 256  # for each vector, of four bits each
_BLOCK_ROWS = 10_000


class Shortlister:
    """Sorts vectors into lists by k-means, and keeps each as a short code that is quick to scan."""

    def __init__(self, index: Any) -> None:
        self._index = index

    @classmethod
    def fit(cls, keys: np.ndarray) -> Self:
        import faiss

        lists = math.isqrt(len(keys)) // 2
        numbers_a_code = max(2, math.ceil(keys.shape[1] / MAX_CODES))
        codes = math.ceil(keys.shape[1] / numbers_a_code)
        layout = f"IVF{lists},PQ{codes}x4fsr"
        shortlister = cls(faiss.index_factory(codes * numbers_a_code, layout, faiss.METRIC_INNER_PRODUCT))
        sample = keys[evenly_spaced(len(keys), TRAINING_ROWS_A_LIST * lists)]
        shortlister._index.train(shortlister._padded(sample))
        shortlister.add(keys)
        return shortlister

    @classmethod
    def load(cls, path: Path) -> Self:
        import faiss

        return cls(faiss.read_index(str(path)))

    def save(self, path: Path) -> None:
        import faiss

        faiss.write_index(self._index, str(path))

    def add(self, keys: np.ndarray) -> None:
        for start in range(0, len(keys), _BLOCK_ROWS):
            self._index.add(self._padded(keys[start : start + _BLOCK_ROWS]))

    def shortlists(self, queries: np.ndarray, size: int, *, thorough: bool) -> list[np.ndarray]:
        """Return up to `size` rows for each query, from its closest lists or, if `thorough`, from all."""
        self._index.nprobe = self._index.nlist if thorough else PROBED_LISTS
        return [rows[rows >= 0] for rows in self._index.search(self._padded(queries), size)[1]]

    def _padded(self, vectors: np.ndarray) -> np.ndarray:
        return np.pad(vectors.astype(np.float32), ((0, 0), (0, self._index.d - vectors.shape[1])))
