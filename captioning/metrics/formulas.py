"""Scores from statistics. Statistics add up over images, so one formula serves an image, a corpus, a
subset and a bootstrap sample alike. Each takes an array whose last axis holds the statistics."""

import numpy as np

from captioning.metrics.bleu import bleu_score
from captioning.metrics.meteor import meteor_score

METRICS = ("Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "METEOR", "ROUGE_L", "CIDEr", "SPICE")
JAVA_METRICS = ("METEOR", "SPICE")
CORE_METRICS = tuple(name for name in METRICS if name not in JAVA_METRICS)


def statistics_name(metric: str) -> str:
    return "Bleu" if metric.startswith("Bleu") else metric


def score_from(metric: str, statistics: np.ndarray) -> np.ndarray:
    if metric.startswith("Bleu"):
        return bleu_score(statistics, order=int(metric[-1]))
    if metric == "METEOR":
        return meteor_score(statistics)
    return statistics[..., 0] / statistics[..., 1]
