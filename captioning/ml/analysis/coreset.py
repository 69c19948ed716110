"""Selects a coreset: the few images that best represent all the others."""

import numpy as np

from captioning.ml.encoders.vectors import l2_normalize

_MAX_TARGETS = 2000


def select_coreset(features: np.ndarray, choices: int, count: int) -> list[int]:
    """Up to `count` of the first `choices` rows, in order. The later rows count as already chosen.

    Each next image is the one that most improves how well the others are covered by their nearest chosen
    image. Taking the farthest image instead would begin with every oddity and stay unlike the dataset.
    """
    features = features.astype(np.float32)
    vectors = l2_normalize(features - features.mean(axis=0))
    targets = vectors[: choices : -(-choices // _MAX_TARGETS)]
    covered = (targets @ vectors[choices:].T).max(axis=1, initial=0)
    similarity = vectors[:choices] @ targets.T
    # A gain only ever shrinks, so an old one is an upper bound, and few need working out again.
    gains = np.array([np.maximum(row - covered, 0).sum() for row in similarity])
    chosen: list[int] = []
    while len(chosen) < min(count, choices):
        best = int(gains.argmax())
        gains[best] = np.maximum(similarity[best] - covered, 0).sum()
        if gains.argmax() == best:
            chosen.append(best)
            covered = np.maximum(covered, similarity[best])
            gains[best] = -1
    return chosen
