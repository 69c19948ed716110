"""The chance that a candidate caption is true of its image.

It is a logistic model with fixed weights. They were fitted on model-labelled sentences about everyday and
drone photos, which SmolVLM-500M had checked. A team's own record then adjusts the result for each source.
"""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from captioning.ml.data import Check, CheckedWord
from captioning.ml.sentences import count_details
from captioning.retrieval.candidates import Pool, Source


class Evidence(NamedTuple):
    """What is known about a sentence. A model's weights have the same fields."""

    bias: float = 1.0
    probe: float = 0.0  # its log-odds that no word is wrong
    answer: float = 0.0  # the checker's log-odds
    phrase_answers: float = 0.0  # their mean over its phrases
    details: float = 0.0
    pretrained_fit: float = 0.0
    neighbours_agree: float = 0.0  # as log(1 + CIDEr)
    closeness: float = 0.0  # of the nearest neighbour


class _Weights(NamedTuple):
    written: Evidence
    borrowed: Evidence


# The answer counts for more than it earned, because it holds up better on photos unlike the probe's own.
PROBED = _Weights(
    written=Evidence(bias=-2.14, probe=0.87, answer=0.12, pretrained_fit=13.0),
    borrowed=Evidence(bias=-2.46, probe=0.94, answer=0.13, neighbours_agree=1.65, closeness=3.09),
)
ASKED = _Weights(
    written=Evidence(bias=-2.74, answer=0.35, phrase_answers=0.23, details=-0.105, pretrained_fit=9.5),
    borrowed=Evidence(bias=-2.57, answer=0.35, details=-0.1, neighbours_agree=2.77, closeness=2.99),
)
UNCHECKED = _Weights(
    written=Evidence(bias=-0.18, details=-0.27, pretrained_fit=13.8),
    borrowed=Evidence(bias=-1.85, details=-0.31, neighbours_agree=2.76, closeness=3.73),
)
PEOPLES_PROBED = Evidence(bias=1.2, probe=0.33, answer=0.29)
PEOPLES_ASKED = Evidence(bias=0.33, answer=0.18, phrase_answers=0.3)
PEOPLES_WORDS = 6  # Only the riskiest count, or every long caption would be doubted.

TYPICAL_PRETRAINED_FIT = 0.12  # stands in for that feature without an image-text model
TEMPLATE_LOG_ODDS = 5.0  # Labels are facts.
UNPROBED_CEILING = 2.0  # just under the highest confidence
UNFAMILIAR_CEILING = -0.5
PRIOR_STRENGTH = 8.0  # It takes about this many outcomes to move a confidence half of the way to them.


def truth_log_odds(pool: Pool, is_unfamiliar: bool = False) -> np.ndarray:
    """Return each candidate's log-odds of being true. An unfamiliar image has no real neighbours."""
    return np.array([_log_odds(pool, place, is_unfamiliar) for place in range(len(pool.offers))])


def _log_odds(pool: Pool, place: int, is_unfamiliar: bool) -> float:
    source = pool.offers[place].source
    if source == Source.LABELS:
        return TEMPLATE_LOG_ODDS
    weights = UNCHECKED
    if pool.checks:
        weights = PROBED if pool.checks[place].is_probed else ASKED
    is_borrowed = source == Source.NEIGHBOURS
    log_odds = np.dot(_evidence(pool, place), weights.borrowed if is_borrowed else weights.written)
    if weights is not PROBED:
        log_odds = _under(UNPROBED_CEILING, log_odds)
    if is_borrowed and is_unfamiliar:
        log_odds = _under(UNFAMILIAR_CEILING, log_odds)
    return log_odds


def caption_confidence(check: Check) -> float:
    """Return the chance that a sentence in a person's words is true, by its check alone."""
    if not check.is_probed:
        return float(sigmoid(np.dot(_answers(check), PEOPLES_ASKED)))
    by_risk = sorted(check.words, key=lambda word: any_wrong_log_odds([word]))
    evidence = _answers(check._replace(words=by_risk[-PEOPLES_WORDS:]))
    return float(sigmoid(np.dot(evidence, PEOPLES_PROBED)))


def any_wrong_log_odds(words: Iterable[CheckedWord]) -> float:
    """Return the log-odds that one or more of some probed words are wrong."""
    each = [word.wrong_log_odds for word in words if word.wrong_log_odds is not None]
    surprise = np.logaddexp(0, each).sum()  # minus the log of the chance that all are right
    return float(surprise + np.log(-np.expm1(-surprise)))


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
        probe=-any_wrong_log_odds(check.words) if check.is_probed else 0.0,
        answer=check.log_odds,
        phrase_answers=fmean(check.phrase_log_odds or [check.log_odds]),
    )


def _under(ceiling: float, log_odds: float) -> float:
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
