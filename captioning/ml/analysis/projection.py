"""Vectors as points on a plane, with neighbours kept close: t-SNE on a sample, the rest placed among it."""

from collections.abc import Callable

import numpy as np

from captioning.ml.encoders.vectors import evenly_spaced, in_blocks

MAX_LANDMARKS = 1500
NEIGHBOURS = 15
STEPS = 400
EARLY_STEPS, EXAGGERATION = 100, 8


def project(vectors: np.ndarray, report: Callable[[int], None] = lambda step: None) -> np.ndarray:
    """`vectors` are unit rows."""
    if len(vectors) < 3:
        return np.eye(len(vectors), 2)
    rows = evenly_spaced(len(vectors), MAX_LANDMARKS)
    landmarks = vectors[rows]
    places = _arrange(landmarks, report)

    def among_nearest(block: np.ndarray) -> np.ndarray:
        around = places[np.argpartition(-block @ landmarks.T, 2, axis=1)[:, :3]]
        # The median, because a mean would land in the gap between two clusters.
        return np.median(around, axis=1)

    scatter = np.random.default_rng(0).normal(0, 0.015 * places.std(), (len(vectors), 2))
    everything = in_blocks(among_nearest, vectors) + scatter
    everything[rows] = places
    return everything


def _arrange(vectors: np.ndarray, report: Callable[[int], None]) -> np.ndarray:
    count = len(vectors)
    distances = 1 - vectors @ vectors.T
    np.fill_diagonal(distances, np.inf)
    nearest = np.sort(distances, axis=1)[:, : min(NEIGHBOURS, count - 1)]
    reach = (nearest[:, -1:] - nearest[:, :1]) / 2 + 1e-6
    attraction = np.exp(-(distances - nearest[:, :1]) / reach)
    attraction[attraction < 1e-4] = 0  # numbers near zero are very slow to multiply
    attraction /= attraction.sum(axis=1, keepdims=True)
    attraction = (attraction + attraction.T) / (2 * count)

    centred = vectors - vectors.mean(axis=0)
    places = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -2:] * 1e-3
    velocity = np.zeros_like(places)
    for step in range(STEPS):
        report(step)
        x, y = places.T
        closeness = 1 / (1 + (x[:, None] - x) ** 2 + (y[:, None] - y) ** 2)
        pull = EXAGGERATION if step < EARLY_STEPS else 1
        forces = (pull * attraction - closeness / (closeness.sum() - count)) * closeness
        velocity = 0.8 * velocity + count / pull * (forces @ places - forces.sum(axis=1)[:, None] * places)
        places = places + velocity
    return places
