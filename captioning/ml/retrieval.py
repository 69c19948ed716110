"""Captions for an image from the images most like it: the one that their captions agree on. Plain NumPy."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from captioning.metrics import ReferenceIndex, tokenize
from captioning.ml.examples import Candidate, Examples
from captioning.ml.space import unit

NEIGHBOURS = 15
TEMPERATURE = 0.15  # A neighbour this much less similar counts 1/e as much.
_BLOCK = 256
_TYPICAL_SAMPLE = 1000


def nearest(
    queries: np.ndarray, hashes: Sequence[str], keys: np.ndarray, key_hashes: Sequence[str], count: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each query's nearest keys, as rows and similarities, best first. Never those with its own hash."""
    own_rows: dict[str, list[int]] = {}
    for row, sha256 in enumerate(key_hashes):
        own_rows.setdefault(sha256, []).append(row)
    count = min(count, len(keys))
    for start in range(0, len(queries), _BLOCK):
        block = queries[start : start + _BLOCK] @ keys.T
        for similarity, sha256 in zip(block, hashes[start : start + _BLOCK], strict=True):
            similarity[own_rows.get(sha256, [])] = -np.inf
            rows = np.argpartition(-similarity, count - 1)[:count]
            rows = rows[np.argsort(-similarity[rows], kind="stable")]
            rows = rows[np.isfinite(similarity[rows])]
            yield rows, similarity[rows]


def different(ranked: Iterable[Candidate], count: int | None = None) -> list[Candidate]:
    """The first `count` that differ in more than case and punctuation."""
    found: dict[tuple[str, ...], Candidate] = {}
    for candidate in ranked:
        found.setdefault(tuple(tokenize(candidate.text)), candidate)
        if len(found) == count:
            break
    return list(found.values())


class Retriever:
    def __init__(self, memory: Examples) -> None:
        self.memory = memory
        self.index = ReferenceIndex(memory.captions)
        features = memory.features.astype(np.float32)
        self._mean = features.mean(axis=0)
        self._keys = unit(features - self._mean)

    def neighbour_captions(self, images: Examples) -> Iterator[dict[str, float]]:
        """For each image, its neighbours' captions with weights that add up to 1."""
        queries = unit(images.features - self._mean)
        for rows, similarities in nearest(queries, images.hashes, self._keys, self.memory.hashes, NEIGHBOURS):
            shares = np.exp(similarities / TEMPERATURE)
            weights: Counter[str] = Counter()
            for row, share in zip(rows, shares / shares.sum(), strict=True):
                for text in self.memory.captions[row]:
                    weights[text] += share / len(self.memory.captions[row])
            yield dict(weights)

    def write(self, images: Examples, count: int = 5) -> Iterator[list[Candidate]]:
        """The best different captions for each image. One whose only neighbour is itself gets none."""
        for weights in self.neighbour_captions(images):
            texts = list(weights)
            if not texts:
                yield []
                continue
            # The CIDEr that each caption would score if the neighbours' captions were the references.
            expected = self.index.cider_matrix(texts) @ np.array(list(weights.values()))
            order = np.argsort(-expected, kind="stable")
            yield different(
                (Candidate(texts[row], min(float(expected[row]) / 10, 1.0)) for row in order), count
            )

    def most_typical(self) -> str:
        """The one caption that agrees best with all the others: a baseline that never looks at an image."""
        texts = self.memory.texts
        sample = texts[:: math.ceil(len(texts) / _TYPICAL_SAMPLE)]
        return sample[int(self.index.cider_matrix(sample).sum(axis=1).argmax())]
