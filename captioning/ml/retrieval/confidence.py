"""The chance that a candidate caption is true of its image.

It is a logistic model with fixed weights. They were fitted on model-labelled sentences about everyday and
drone photos, which SmolVLM-500M had checked. A team's own record then adjusts the result for each source.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from captioning.ml.data import Check
from captioning.ml.retrieval.candidates import Pool, Source
from captioning.ml.sentences import count_details


class Evidence(NamedTuple):
    """What is known about a sentence. A model's weights have the same fields."""

    bias: float = 1.0
    answer: float = 0.0  # the checker's log-odds
    phrase_answers: float = 0.0  # their mean over its phrases
    entropy: float = 0.0  # the sum over its content words, of how unsure the checker was what to say there
    details: float = 0.0
    pretrained_fit: float = 0.0
    neighbours_agree: float = 0.0  # as log(1 + CIDEr)
    closeness: float = 0.0  # of the nearest neighbour


WRITTEN = Evidence(bias=-2.74, answer=0.35, phrase_answers=0.23, details=-0.105, pretrained_fit=9.5)
TUNED = Evidence(bias=0.38, answer=0.4, entropy=-0.29)
BORROWED = Evidence(bias=-2.57, answer=0.35, details=-0.1, neighbours_agree=2.77, closeness=2.99)
WRITTEN_UNCHECKED = Evidence(bias=-0.18, details=-0.27, pretrained_fit=13.8)
BORROWED_UNCHECKED = Evidence(bias=-1.85, details=-0.31, neighbours_agree=2.76, closeness=3.73)
PEOPLES = Evidence(bias=0.33, answer=0.18, phrase_answers=0.3)

TYPICAL_PRETRAINED_FIT = 0.12  # stands in for that feature without an image-text model
TEMPLATE_LOG_ODDS = 5.0  # Labels are facts.
UNMEASURED_CEILING = 2.0  # just under the highest confidence
UNFAMILIAR_CEILING = -0.5
PRIOR_STRENGTH = 8.0  # It takes about this many outcomes to move a confidence half of the way to them.


def truth_log_odds(pool: Pool, is_unfamiliar: bool = False, is_measured: bool = True) -> np.ndarray:
    """Return each candidate's log-odds of being true.

    An unfamiliar image has no real neighbours. `is_measured` says that these weights suit the checker.
    """
    evidence = np.array([_evidence(pool, place) for place in range(len(pool.offers))])  # (candidate, field)
    written = evidence @ (WRITTEN if pool.checks else WRITTEN_UNCHECKED)
    if pool.checks:
        written = np.where(pool.is_from(Source.TUNED), evidence @ TUNED, written)
    borrowed = evidence @ (BORROWED if pool.checks else BORROWED_UNCHECKED)
    if not (pool.checks and is_measured):
        written = _under(UNMEASURED_CEILING, written)
        borrowed = _under(UNMEASURED_CEILING, borrowed)
    if is_unfamiliar:
        borrowed = _under(UNFAMILIAR_CEILING, borrowed)
    log_odds = np.where(pool.is_from(Source.NEIGHBOURS), borrowed, written)
    return np.where(pool.is_from(Source.LABELS), TEMPLATE_LOG_ODDS, log_odds)


def caption_confidence(check: Check) -> float:
    """Return the chance that a sentence in a person's words is true, by the checker's answers alone."""
    return float(sigmoid(np.dot(_answers(check), PEOPLES)))


def _evidence(pool: Pool, place: int) -> Evidence:
    answers = _answers(pool.checks[place]) if pool.checks else Evidence()
    return answers._replace(
        details=count_details(pool.offers[place].text),
        pretrained_fit=TYPICAL_PRETRAINED_FIT if pool.pretrained_fit is None else pool.pretrained_fit[place],
        neighbours_agree=np.log1p(max(pool.neighbours_agree[place], 0)),
        closeness=pool.neighbours.closeness,
    )


def _answers(check: Check) -> Evidence:
    return Evidence(
        answer=check.log_odds,
        phrase_answers=fmean(check.phrase_log_odds or [check.log_odds]),
        entropy=sum(word.entropy for word in check.words),
    )


def _under(ceiling: float, log_odds: np.ndarray) -> np.ndarray:
    """Bend values that come near a ceiling so that they stay under it, and keep their order."""
    return ceiling - np.logaddexp(0, 4 * (ceiling - log_odds)) / 4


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
