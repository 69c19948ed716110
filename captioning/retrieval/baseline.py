"""The retrieval baseline: it borrows the caption that the nearest images' captions agree on most."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from captioning.metrics import ReferenceIndex
from captioning.ml.data import Candidate, Examples, deduplicate
from captioning.ml.encoders.vectors import l2_normalize
from captioning.ml.neighbours.index import NeighbourIndex

NEIGHBOURS = 15
TEMPERATURE = 0.15  # A neighbour this much less similar counts 1/e as much.
_TYPICAL_SAMPLE = 1000


class Retriever:
    def __init__(self, gallery: Examples) -> None:
        self.gallery = gallery
        self.references = ReferenceIndex(gallery.captions)
        features = gallery.features.astype(np.float32)
        self._mean = features.mean(axis=0)
        self.index = NeighbourIndex(l2_normalize(features - self._mean), gallery.hashes, exact=True)

    def neighbour_captions(self, images: Examples) -> Iterator[dict[str, float]]:
        """For each image, its neighbours' captions with weights that add up to 1."""
        queries = l2_normalize(images.features - self._mean)
        for rows, similarities in self.index.search(queries, NEIGHBOURS, images.hashes):
            shares = np.exp(similarities / TEMPERATURE)
            weights: Counter[str] = Counter()
            for row, share in zip(rows, shares / shares.sum(), strict=True):
                for text in self.gallery.captions[row]:
                    weights[text] += share / len(self.gallery.captions[row])
            yield dict(weights)

    def generate(self, images: Examples, count: int = 5) -> Iterator[list[Candidate]]:
        """The best different captions for each image. One whose only neighbour is itself gets none."""
        for weights in self.neighbour_captions(images):
            texts = list(weights)
            if not texts:
                yield []
                continue
            # The CIDEr that each caption would score if the neighbours' captions were the references.
            expected = self.references.cider_matrix(texts) @ np.array(list(weights.values()))
            order = np.argsort(-expected, kind="stable")
            yield deduplicate(
                (Candidate(texts[row], min(float(expected[row]) / 10, 1.0)) for row in order), count
            )

    def most_typical(self) -> str:
        """The one caption that agrees best with all the others: a baseline that never looks at an image."""
        texts = self.gallery.texts
        sample = texts[:: math.ceil(len(texts) / _TYPICAL_SAMPLE)]
        return sample[int(self.references.cider_matrix(sample).sum(axis=1).argmax())]
