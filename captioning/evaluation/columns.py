"""The columns of a table of scores."""

from collections.abc import Sequence

from captioning.metrics import METRICS

METRIC_LABELS = {name: name.replace("Bleu_", "BLEU-").replace("ROUGE_L", "ROUGE-L") for name in METRICS}


def metrics_in(all_scores: Sequence[dict[str, float]]) -> list[str]:
    return [name for name in METRICS if any(name in scores for scores in all_scores)]
