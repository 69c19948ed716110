"""Ranks captions by agreement with those of similar images, and by fit to the image. Plain NumPy."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from captioning.metrics import ReferenceIndex
from captioning.ml.data import Candidate, Examples, deduplicate
from captioning.ml.encoders.joint_space import joint_space
from captioning.ml.encoders.vectors import Standardizer, TextEncoding
from captioning.ml.retrieval.index import NeighbourIndex

NEIGHBOURS = 200
SHARPNESS = 1.0  # of the kernel, exp(SHARPNESS × (cosine − 1))
RIDGE = 0.3
TOP_NEIGHBOURS = 40  # the neighbours whose captions are candidates
FIT_WEIGHT = 0.5  # of the cosine in the joint space, beside an agreement that is 1 at best


class Neighbours(NamedTuple):
    """Rows of the gallery with their weights, heaviest first."""

    rows: np.ndarray
    weights: np.ndarray

    def top_neighbours(self) -> "Neighbours":
        kept = np.flatnonzero(self.weights[:TOP_NEIGHBOURS] > 0)
        return Neighbours(self.rows[kept], self.weights[kept] / self.weights[kept].sum())


class Consensus:
    """Ranks captions for new images against a gallery of captioned ones."""

    def __init__(self, gallery: Examples, encode: TextEncoding) -> None:
        self.gallery, self.encode = gallery, encode
        self.references = ReferenceIndex(gallery.captions)
        self.space = joint_space(gallery, encode)
        self._standardize = Standardizer(gallery.features)
        self.index = NeighbourIndex(self._standardize(gallery.features), gallery.hashes)

    def neighbours(self, images: Examples) -> Iterator[Neighbours]:
        """Weights come from kernel ridge regression, so ten frames of one scene count little more than one.

        A weight can be negative: that neighbour shows what tells the image apart from its look-alikes.
        """
        queries = self._standardize(images.features)
        for rows, cosines in self.index.search(queries, NEIGHBOURS, images.hashes):
            keys = self.index.keys[rows]
            kernel = np.exp(SHARPNESS * (keys @ keys.T - 1)) + RIDGE * np.eye(len(rows), dtype=np.float32)
            weights = np.linalg.solve(kernel, np.exp(SHARPNESS * (cosines - 1)))
            order = np.argsort(-weights, kind="stable")
            yield Neighbours(rows[order], weights[order])

    def rank(
        self,
        images: Examples,
        neighbours: Sequence[Neighbours],
        written: Sequence[Sequence[str]],
        count: int = 5,
    ) -> Iterator[list[Candidate]]:
        """The best different captions for each image, from its neighbours' and from a model's (`written`)."""
        captions = self.gallery.captions
        pools = [
            list(
                dict.fromkeys([*own, *(text for row in near.top_neighbours().rows for text in captions[row])])
            )
            for near, own in zip(neighbours, written, strict=True)
        ]
        number = {
            text: place for place, text in enumerate(dict.fromkeys(text for pool in pools for text in pool))
        }
        if not number:
            yield from ([] for _ in pools)
            return
        vectors = self.space.texts(self.encode(list(number)))
        numbered = {
            row: [number.setdefault(text, len(number)) for text in captions[row]]
            for row in np.unique(np.concatenate([near.rows for near in neighbours])).tolist()
        }
        terms = self.references.cider_terms(list(number))
        sizes = np.array([len(each) for each in captions])
        for pool, near, image in zip(pools, neighbours, self.space.images(images.features), strict=True):
            candidates = np.array([number[text] for text in pool], dtype=int)
            references = np.array([each for row in near.rows.tolist() for each in numbered[row]], dtype=int)
            weights = np.repeat(near.weights / sizes[near.rows], sizes[near.rows])
            expected = terms.weighted_cider(candidates, references, weights)
            scores = expected / expected.max(initial=1e-9) + FIT_WEIGHT * (vectors[candidates] @ image)
            # The expected CIDEr, which runs to 10, on a scale where 1 gives a half.
            confidences = (expected.clip(0) / (1 + expected.clip(0))).tolist()
            order = np.argsort(-scores, kind="stable")
            yield deduplicate((Candidate(pool[place], confidences[place]) for place in order), count)
