"""What a person can choose about an evaluation, on the page, through the API and in the commands."""

from dataclasses import dataclass

from captioning.evaluation.columns import METRIC_LABELS
from captioning.metrics import METRICS
from datasets.core.options import option
from datasets.models import Split
from datasets.snapshots.options import snapshot_option


@dataclass(frozen=True)
class EvaluationOptions:
    model: str = option("", "Model", "A captioner's name or a model's id.")
    name: str = option(
        "",
        "Name in the ranking",
        "What to call a results file's model. By default, the file's name.",
        max_length=200,
    )
    split: str = option(
        Split.TEST.value, "Split", "The split to score. By default, test.", choices=dict(Split.choices)
    )
    snapshot: int | None = snapshot_option()
    metrics: tuple[str, ...] = option(
        tuple(METRICS),
        "Metrics",
        "By default, all. BLEU, ROUGE-L and CIDEr are always part of a dataset's evaluation.",
        page_choices=METRIC_LABELS,
        commas=True,
        metavar="CIDEr,METEOR",
    )
