"""The captioned images that suggestions learn from. It takes in a change without fitting anything again."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from captioning.metrics import ReferenceIndex
from captioning.ml.data import Examples
from captioning.ml.encoders.joint_space import MAX_FITTED_IMAGES, fit_joint_space
from captioning.ml.encoders.vectors import Reducer, Standardizer, TextEncoding, in_blocks
from captioning.ml.neighbours.index import NeighbourIndex

NEIGHBOURS = 200
SHARPNESS = 1.0  # of the kernel, exp(SHARPNESS × (cosine − 1))
RIDGE = 0.3
TOP_NEIGHBOURS = 40  # those whose captions are candidates
REDUCED_SIZE = 512  # of a large gallery's keys, which bounds its memory


class Neighbours(NamedTuple):
    """Rows of the gallery with their weights, heaviest first."""

    rows: np.ndarray
    weights: np.ndarray
    closeness: float = 0.0  # the cosine of the nearest

    def top(self) -> "Neighbours":
        """Return the heaviest few, with weights that add up to 1."""
        kept = np.flatnonzero(self.weights[:TOP_NEIGHBOURS] > 0)
        return Neighbours(self.rows[kept], self.weights[kept] / self.weights[kept].sum())


class Gallery:
    """It is fitted on a `sample` of at most MAX_FITTED_IMAGES, and is empty until `add` is called."""

    def __init__(self, sample: Examples, encode: TextEncoding) -> None:
        self.references = ReferenceIndex(sample.captions)
        self.space, left_out = fit_joint_space(sample.features, encode(sample.texts), sample.owners)
        self._left_out = dict(zip(sample.hashes, left_out, strict=True))
        self._standardize = Standardizer.fit(sample.features)
        is_large = len(sample) >= MAX_FITTED_IMAGES
        self._reduce = Reducer.fit(self._standardize(sample.features), REDUCED_SIZE) if is_large else None
        self.hashes: list[str] = []
        self.captions: list[list[str]] = []
        self._rows: dict[str, int] = {}
        self.index = NeighbourIndex(self._keys(sample.features[:1])[:0])

    def __contains__(self, sha256: str) -> bool:
        return sha256 in self._rows

    def add(self, images: Examples) -> None:
        """Add images that it does not have yet."""
        self._rows |= {sha256: row for row, sha256 in enumerate(images.hashes, len(self.hashes))}
        self.hashes += images.hashes
        self.captions += images.captions
        self.index.add(self._keys(images.features), images.hashes)

    def set_captions(self, sha256: str, captions: list[str]) -> None:
        """Replace an image's captions. With none, it is no longer anyone's neighbour."""
        self.captions[self._rows[sha256]] = captions

    def text_space(self, images: Examples) -> np.ndarray:
        """Map images to (image, width) among sentence vectors, by a map that has not seen their captions."""
        mapped = self.space.images(images.features)
        return np.array([self._left_out.get(*pair) for pair in zip(images.hashes, mapped, strict=True)])

    def neighbours(self, images: Examples) -> Iterator[Neighbours]:
        """Weights come from kernel ridge regression, so ten frames of one scene count little more than one.

        A weight can be negative: that neighbour shows what tells the image apart from its look-alikes.
        """
        for rows, cosines in self.index.search(self._keys(images.features), NEIGHBOURS, images.hashes):
            kept = np.array([bool(self.captions[row]) for row in rows], dtype=bool)
            rows = rows[kept]
            cosines = cosines[kept]
            keys = self.index.keys[rows]
            kernel = np.exp(SHARPNESS * (keys @ keys.T - 1)) + RIDGE * np.eye(len(rows), dtype=np.float32)
            weights = np.linalg.solve(kernel, np.exp(SHARPNESS * (cosines - 1)))
            order = np.argsort(-weights, kind="stable")
            yield Neighbours(rows[order], weights[order], float(cosines.max(initial=0)))

    def weighted_captions(self, near: Neighbours) -> tuple[list[str], np.ndarray]:
        """Return the neighbours' captions, with each image's weight divided among its own."""
        sizes = np.array([len(self.captions[row]) for row in near.rows], dtype=int)
        return [text for row in near.rows for text in self.captions[row]], np.repeat(
            near.weights / sizes, sizes
        )

    def _keys(self, features: np.ndarray) -> np.ndarray:
        reduce = self._reduce or (lambda rows: rows)
        return in_blocks(lambda block: reduce(self._standardize(block)), features)
