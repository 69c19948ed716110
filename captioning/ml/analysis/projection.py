"""Projects vectors onto a plane, keeping neighbours close."""

import numpy as np

from captioning.ml.encoders.vectors import evenly_spaced
from captioning.ml.neighbours.index import NeighbourIndex

MAX_LANDMARKS = 1500
PERPLEXITY = 15


def project(vectors: np.ndarray) -> np.ndarray:
    """Turn unit rows into points (row, 2). t-SNE arranges a sample, and the rest are placed among it."""
    from sklearn.manifold import TSNE

    if len(vectors) < 4:
        return np.eye(len(vectors), 2)
    rows = evenly_spaced(len(vectors), MAX_LANDMARKS)
    random = np.random.default_rng(0)
    tsne = TSNE(perplexity=min(PERPLEXITY, (len(rows) - 1) / 3), max_iter=500, random_state=0)
    # The noise gives t-SNE two directions to start from, even if all images are the same.
    landmarks = np.pad(vectors[rows], ((0, 0), (0, 1)))
    landmarks = tsne.fit_transform(random.normal(landmarks, 1e-4))
    nearest = np.array([found for found, _ in NeighbourIndex(vectors[rows]).search(vectors, 3)])
    # The median, because a mean would land in the gap between two clusters.
    places = random.normal(np.median(landmarks[nearest], axis=1), 0.015 * landmarks.std())
    places[rows] = landmarks
    return places
