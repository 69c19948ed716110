"""The subspace of an MAE model, and the text vectors that stand in for a new image's missing caption."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from captioning.ml.encoders.vectors import l2_normalize
from captioning.ml.neighbours.index import NeighbourIndex

NEAREST_TEXTS = 5


@dataclass(frozen=True)
class Subspace:
    basis: np.ndarray
    prompts: np.ndarray
    memory: np.ndarray  # every training caption's vector, as float16
    memory_hashes: np.ndarray  # the hash of each one's image, as rows of 32 bytes

    def retrieved_guides(self, images: np.ndarray, hashes: Sequence[str]) -> np.ndarray:
        owners = [row.tobytes().hex() for row in self.memory_hashes]
        return _mean_of_nearest(images, hashes, self.memory.astype(np.float32), owners)

    def prompt_guides(self, images: np.ndarray) -> np.ndarray:
        return _mean_of_nearest(images, [], self.prompts, [])


def packed_hashes(hashes: Sequence[str]) -> np.ndarray:
    return np.array([list(bytes.fromhex(sha256)) for sha256 in hashes], dtype=np.uint8)


def _mean_of_nearest(
    images: np.ndarray, hashes: Sequence[str], texts: np.ndarray, owners: Sequence[str]
) -> np.ndarray:
    found = NeighbourIndex(texts, owners, exact=True).search(images, NEAREST_TEXTS, hashes)
    return l2_normalize(np.stack([texts[rows].sum(axis=0) for rows, _ in found]))
