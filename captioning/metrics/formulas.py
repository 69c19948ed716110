"""Scores from statistics. Statistics add up over images, so one formula serves an image, a corpus, a
subset and a bootstrap sample alike. Each takes an array whose last axis holds the statistics."""

import numpy as np

METRICS = ("Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "METEOR", "ROUGE_L", "CIDEr", "SPICE")
JAVA_METRICS = ("METEOR", "SPICE")
CORE_METRICS = tuple(name for name in METRICS if name not in JAVA_METRICS)

# pycocoevalcap's guards against dividing by zero. They show in the last digits.
_TINY, _SMALL = 1e-15, 1e-9

# METEOR 1.5's parameters for English, and its weights for exact, stem, synonym and paraphrase matches.
_ALPHA, _BETA, _GAMMA, _DELTA = 0.85, 0.2, 0.6, 0.75
_STAGE_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])
METEOR_COLUMNS = 23


def statistics_name(metric: str) -> str:
    return "Bleu" if metric.startswith("Bleu") else metric


def score_from(metric: str, statistics: np.ndarray) -> np.ndarray:
    if metric.startswith("Bleu"):
        return _bleu(statistics, order=int(metric[-1]))
    if metric == "METEOR":
        return _meteor(statistics)
    return statistics[..., 0] / statistics[..., 1]


def _bleu(statistics: np.ndarray, *, order: int) -> np.ndarray:
    """Columns: matches and guesses for four orders, the candidate's length, the reference's length."""
    precisions = (statistics[..., :order] + _TINY) / (statistics[..., 4 : 4 + order] + _SMALL)
    ratio = (statistics[..., 8] + _TINY) / (statistics[..., 9] + _SMALL)
    score = precisions.prod(axis=-1) ** (1 / order) * np.exp(np.minimum(1 - 1 / ratio, 0))
    return np.where(statistics[..., 8] > 0, score, 0.0)


def _meteor(statistics: np.ndarray) -> np.ndarray:
    """Columns, in pairs for candidate and reference: words, function words, then content and function
    matches for each stage. The last three are chunks and the matched words on each side."""

    def share_matched(side: int) -> np.ndarray:
        words, function_words = statistics[..., side], statistics[..., 2 + side]
        content = statistics[..., 4 + side : 20 : 4] @ _STAGE_WEIGHTS
        function = statistics[..., 6 + side : 20 : 4] @ _STAGE_WEIGHTS
        length = _DELTA * (words - function_words) + (1 - _DELTA) * function_words
        return (_DELTA * content + (1 - _DELTA) * function) / length

    with np.errstate(divide="ignore", invalid="ignore"):
        precision, recall = share_matched(0), share_matched(1)
        mean = precision * recall / (_ALPHA * precision + (1 - _ALPHA) * recall)
        fragmentation = statistics[..., 20] / statistics[..., 21:23].mean(axis=-1)
        return np.nan_to_num(mean * (1 - _GAMMA * fragmentation**_BETA))  # No match at all scores 0.
