"""BLEU from n-gram statistics, which `ReferenceIndex` counts."""

import numpy as np

# pycocoevalcap's guards against dividing by zero. They show in the last digits.
_TINY = 1e-15
_SMALL = 1e-9


def bleu_score(statistics: np.ndarray, *, order: int) -> np.ndarray:
    """Columns: matches and guesses for four orders, the candidate's length, the reference's length."""
    precisions = (statistics[..., :order] + _TINY) / (statistics[..., 4 : 4 + order] + _SMALL)
    ratio = (statistics[..., 8] + _TINY) / (statistics[..., 9] + _SMALL)
    score = precisions.prod(axis=-1) ** (1 / order) * np.exp(np.minimum(1 - 1 / ratio, 0))
    return np.where(statistics[..., 8] > 0, score, 0.0)
