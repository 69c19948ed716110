"""How far a score would move on another sample of images, and whether a difference is real."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from captioning.metrics.scoring import Scores, score_from
from moco_common.errors import MocoError

_BATCH = 100  # Samples drawn at once, which bounds memory on large test sets.


@dataclass(frozen=True)
class Difference:
    """The first system's score less the second's, its 95% interval, and a two-sided p-value."""

    difference: float
    low: float
    high: float
    p_value: float


def bootstrap_intervals(
    result: Scores, *, samples: int = 1000, seed: int = 0
) -> dict[str, tuple[float, float]]:
    """95% percentile intervals, from drawing images with replacement."""
    drawn: dict[str, list[np.ndarray]] = {name: [] for name in result.statistics}
    for weights in _resamples(_image_count(result), samples, seed):
        for name, rows in result.statistics.items():
            drawn[name].append(score_from(name, weights @ rows))
    return {name: _middle_95(scores) for name, scores in drawn.items()}


def paired_test(
    first: Scores, second: Scores, *, samples: int = 2000, seed: int = 0
) -> dict[str, Difference]:
    """Compare two systems on the same images in the same order, on the metrics that both have.

    The interval is a paired bootstrap. The p-value is from swapping the systems' captions at random, which
    stays valid on the small test sets where a bootstrap finds differences too easily.
    """
    names = [name for name in first.statistics if name in second.statistics]
    images = _image_count(first)
    if names and images != _image_count(second):
        raise MocoError(f"A paired test needs the same images, not {images:,} and {_image_count(second):,}.")
    observed = {name: first.scores[name] - second.scores[name] for name in names}
    drawn: dict[str, list[np.ndarray]] = {name: [] for name in names}
    as_large = dict.fromkeys(names, 0)
    random = np.random.default_rng([seed, 1])
    for weights in _resamples(images, samples, seed):
        swapped = random.integers(2, size=weights.shape).astype(float)
        kept = 1 - swapped
        for name in names:
            ours = first.statistics[name]
            theirs = second.statistics[name]
            drawn[name].append(score_from(name, weights @ ours) - score_from(name, weights @ theirs))
            one = score_from(name, kept @ ours + swapped @ theirs)
            other = score_from(name, swapped @ ours + kept @ theirs)
            as_large[name] += int((np.abs(one - other) >= abs(observed[name]) - 1e-12).sum())
    return {
        name: Difference(observed[name], *_middle_95(drawn[name]), (as_large[name] + 1) / (samples + 1))
        for name in names
    }


def _image_count(result: Scores) -> int:
    return max(map(len, result.statistics.values()), default=0)


def _resamples(images: int, samples: int, seed: int) -> Iterator[np.ndarray]:
    """Batches of rows, each saying how often every image was drawn."""
    random = np.random.default_rng(seed)
    for done in range(0, samples if images else 0, _BATCH):
        draws = random.integers(images, size=(min(_BATCH, samples - done), images))
        yield np.array([np.bincount(row, minlength=images) for row in draws], dtype=float)


def _middle_95(batches: list[np.ndarray]) -> tuple[float, float]:
    low, high = np.percentile(np.concatenate(batches), [2.5, 97.5])
    return float(low), float(high)
