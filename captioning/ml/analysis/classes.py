"""Guesses an image's class from the labelled images that look most like it."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from captioning.ml.encoders.vectors import Standardizer
from captioning.ml.neighbours.index import NeighbourIndex

NEIGHBOURS = 10
TEMPERATURE = 0.2  # of the softmax over the neighbours' cosines


def class_votes(
    features: np.ndarray, classes: Sequence[str | None], groups: Sequence[int]
) -> Iterator[Counter[str]]:
    """Yield each image's share of votes for each class. `classes` is None where an image has no class.

    No image gets a vote from its own group, so that a wrong label and its copies cannot vouch for it.
    """
    keys = Standardizer.fit(features)(features)
    voters = [row for row, name in enumerate(classes) if name is not None]
    index = NeighbourIndex(keys[voters], [groups[row] for row in voters])
    for rows, cosines in index.search(keys, NEIGHBOURS, groups):
        weights = np.exp(cosines / TEMPERATURE)
        votes = Counter[str]()
        for row, weight in zip(rows, weights / weights.sum(), strict=True):
            votes[str(classes[voters[row]])] += weight
        yield votes
