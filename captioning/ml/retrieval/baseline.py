"""Captions for an image from the images most like it: the one that their captions agree on. Plain NumPy."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from captioning.metrics import ReferenceIndex
from captioning.ml.data import Candidate, Examples, deduplicate
from captioning.ml.encoders.vectors import l2_normalize
from captioning.ml.retrieval.index import nearest

NEIGHBOURS = 15
TEMPERATURE = 0.15  # A neighbour this much less similar counts 1/e as much.
_TYPICAL_SAMPLE = 1000


class Retriever:
    def __init__(self, memory: Examples) -> None:
        self.memory = memory
        self.index = ReferenceIndex(memory.captions)
        features = memory.features.astype(np.float32)
        self._mean = features.mean(axis=0)
        self._keys = l2_normalize(features - self._mean)

    def neighbour_captions(self, images: Examples) -> Iterator[dict[str, float]]:
        """For each image, its neighbours' captions with weights that add up to 1."""
        queries = l2_normalize(images.features - self._mean)
        for rows, similarities in nearest(queries, images.hashes, self._keys, self.memory.hashes, NEIGHBOURS):
            shares = np.exp(similarities / TEMPERATURE)
            weights: Counter[str] = Counter()
            for row, share in zip(rows, shares / shares.sum(), strict=True):
                for text in self.memory.captions[row]:
                    weights[text] += share / len(self.memory.captions[row])
            yield dict(weights)

    def generate(self, images: Examples, count: int = 5) -> Iterator[list[Candidate]]:
        """The best different captions for each image. One whose only neighbour is itself gets none."""
        for weights in self.neighbour_captions(images):
            texts = list(weights)
            if not texts:
                yield []
                continue
            # The CIDEr that each caption would score if the neighbours' captions were the references.
            expected = self.index.cider_matrix(texts) @ np.array(list(weights.values()))
            order = np.argsort(-expected, kind="stable")
            yield deduplicate(
                (Candidate(texts[row], min(float(expected[row]) / 10, 1.0)) for row in order), count
            )

    def most_typical(self) -> str:
        """The one caption that agrees best with all the others: a baseline that never looks at an image."""
        texts = self.memory.texts
        sample = texts[:: math.ceil(len(texts) / _TYPICAL_SAMPLE)]
        return sample[int(self.index.cider_matrix(sample).sum(axis=1).argmax())]
