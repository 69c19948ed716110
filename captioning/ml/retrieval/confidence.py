"""The chance that a candidate caption is true of its image.

It is a logistic model with fixed weights. They were fitted on model-labelled sentences about everyday and
drone photos, which SmolVLM-500M had checked. A team's own record then adjusts the result for each source.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from captioning.ml.data import Check
from captioning.ml.retrieval.candidates import Pool, Source


class Weights(NamedTuple):
    bias: float
    answer: float = 0.0  # the checker's log-odds
    entropy: float = 0.0  # the sum over the content words, of how unsure the checker was what to say there
    pretrained_fit: float = 0.0
    neighbours_agree: float = 0.0
    words: float = 0.0


WRITTEN = Weights(bias=-1.0, answer=0.5, entropy=-0.1, pretrained_fit=9.0)
BORROWED = Weights(bias=-1.0, answer=0.8, neighbours_agree=1.0)
HUMAN = Weights(bias=-0.5, answer=0.8)
WRITTEN_UNCHECKED = Weights(bias=0.0, pretrained_fit=9.0)
BORROWED_UNCHECKED = Weights(bias=0.0, neighbours_agree=1.0)

TYPICAL_PRETRAINED_FIT = 0.12  # stands in for that feature without an image-text model
MAX_AGREEMENT = 3.0  # Beyond this, the neighbours' captions are all but the same sentence.
TEMPLATE_LOG_ODDS = 5.0  # Labels are facts.
MAX_UNCHECKED_LOG_ODDS = 1.7  # so that only a checked sentence has the highest confidence
MAX_UNFAMILIAR_LOG_ODDS = -0.5
PRIOR_STRENGTH = 8.0  # It takes about this many outcomes to move a confidence half of the way to them.


def truth_log_odds(pool: Pool, is_unfamiliar: bool = False) -> np.ndarray:
    """Return each candidate's log-odds of being true. An unfamiliar image has no real neighbours."""
    inputs = evidence(pool)
    if pool.checks is None:
        written = np.minimum(inputs @ WRITTEN_UNCHECKED, MAX_UNCHECKED_LOG_ODDS)
        borrowed = np.minimum(inputs @ BORROWED_UNCHECKED, MAX_UNCHECKED_LOG_ODDS)
    else:
        written = inputs @ WRITTEN
        borrowed = inputs @ BORROWED
    if is_unfamiliar:
        borrowed = np.minimum(borrowed, MAX_UNFAMILIAR_LOG_ODDS)
    log_odds = np.where(pool.is_from(Source.NEIGHBOURS), borrowed, written)
    return np.where(pool.is_from(Source.LABELS), TEMPLATE_LOG_ODDS, log_odds)


def evidence(pool: Pool) -> np.ndarray:
    """Return (candidate, feature), in the order of `Weights`."""
    rows = []
    for place, text in enumerate(pool.texts):
        check = pool.checks[place] if pool.checks else Check(0.0, [], [])
        fit = TYPICAL_PRETRAINED_FIT if pool.pretrained_fit is None else pool.pretrained_fit[place]
        row = Weights(
            bias=1.0,
            answer=check.log_odds,
            entropy=sum(word.entropy for word in check.words),
            pretrained_fit=fit,
            neighbours_agree=np.clip(pool.neighbours_agree[place], 0, MAX_AGREEMENT),
            words=len(text.split()),
        )
        rows.append(row)
    return np.array(rows)


def caption_confidence(check: Check) -> float:
    """Return the chance that a person's caption is true, by the checker's answer alone."""
    return float(sigmoid(np.array(HUMAN.bias + HUMAN.answer * check.log_odds)))


def sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


class Outcome(NamedTuple):
    """What became of a suggestion that had these log-odds."""

    log_odds: float
    was_kept: bool
    weight: float = 1.0


def fit_shift(outcomes: Sequence[Outcome]) -> float:
    """Return what to add to the log-odds so that as many are expected to be kept as were, pulled toward 0."""
    from scipy.optimize import brentq

    log_odds, was_kept, weights = np.array(outcomes, dtype=float).T

    def gradient(shift: float) -> float:
        return weights @ (sigmoid(log_odds + shift) - was_kept) + PRIOR_STRENGTH / 4 * shift

    reach = 4 * weights.sum() / PRIOR_STRENGTH + 1
    return brentq(gradient, -reach, reach)
