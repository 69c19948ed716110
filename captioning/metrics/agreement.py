"""Statistics of people's judgements."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

Z_95 = 1.959964


class Share(NamedTuple):
    """A share from 0 to 1, with its 95% interval."""

    value: float
    low: float
    high: float


class Agreement(NamedTuple):
    items: int  # those with two or more ratings
    share: float  # how often two ratings of one item are the same
    alpha: float | None  # Krippendorff's, for nominal data; None if every rating is the same


def wilson_interval(outcomes: Iterable[Sequence[float]]) -> Share | None:
    """Return the mean of each image's mean outcome, with Wilson's interval.

    Judgements of one image are not independent, so the interval counts each image once. That errs on the wide
    side, and unlike a bootstrap it does not shrink to nothing when all outcomes are the same.
    """
    means = [sum(own) / len(own) for own in outcomes if own]
    if not (count := len(means)):
        return None
    share = sum(means) / count
    pull = Z_95**2 / count
    centre = (share + pull / 2) / (1 + pull)
    reach = (pull * share * (1 - share) + pull**2 / 4) ** 0.5 / (1 + pull)
    return Share(share, max(0.0, centre - reach), min(1.0, centre + reach))


def rater_agreement(ratings: Iterable[Sequence[Hashable]]) -> Agreement | None:
    """Measure agreement from each item's ratings. Return None if no item has two."""
    items = [Counter(own) for own in ratings if len(own) > 1]
    if not items:
        return None
    overall: Counter[Hashable] = Counter()
    for own in items:
        overall.update(own)

    def matches(counts: Counter[Hashable]) -> float:
        return sum(count * (count - 1) for count in counts.values()) / (counts.total() - 1)

    observed = sum(map(matches, items)) / overall.total()
    by_chance = matches(overall) / overall.total()
    alpha = (observed - by_chance) / (1 - by_chance) if len(overall) > 1 else None
    return Agreement(len(items), observed, alpha)
