"""The ranking, an evaluation's slices and a comparison, as tables for their pages and downloads."""

from collections.abc import Mapping
from dataclasses import dataclass

from captioning.evaluation.columns import METRIC_LABELS, metrics_in
from captioning.evaluation.report import few_images_warning
from captioning.metrics import Scores
from captioning.metrics.uncertainty import Difference
from captioning.models import Evaluation
from datasets.core.tables import Score, Table, Value

HUMAN_NOTE = "Each reference is scored against the image’s others, so it has one fewer to match than a model."

Cell = tuple[float, tuple[float, float]] | None


@dataclass(frozen=True)
class Row:
    evaluation: Evaluation
    rank: int | None
    cells: list[Cell]


def ranked_rows(evaluations: list[Evaluation]) -> tuple[list[str], list[Row]]:
    """From newest first. A captioner shows once, every results file shows, and ranks go by CIDEr."""
    latest: dict[object, Evaluation] = {}
    for evaluation in evaluations:
        is_file = evaluation.source == Evaluation.Source.FILE
        latest.setdefault(evaluation.pk if is_file else (evaluation.source, evaluation.captioner), evaluation)
    shown = sorted(
        latest.values(), key=lambda row: (bool(row.unranked_because), -row.result["scores"]["CIDEr"])
    )
    metrics = metrics_in([evaluation.result["scores"] for evaluation in shown])
    return metrics, [
        Row(evaluation, None if evaluation.unranked_because else place, score_cells(evaluation, metrics))
        for place, evaluation in enumerate(shown, start=1)
    ]


def score_cells(evaluation: Evaluation, metrics: list[str]) -> list[Cell]:
    scores = evaluation.result["scores"]
    intervals = evaluation.result["intervals"]
    return [(scores[name], intervals[name]) if name in scores else None for name in metrics]


def ranking_table(split: str, metrics: list[str], rows: list[Row], *, with_classes: bool) -> Table:
    """A row that has no rank cannot be the best."""
    header = ["Model", *(METRIC_LABELS[name] for name in metrics), "Images"]
    if with_classes:
        header.append("Class accuracy")
    lines = []
    for row in rows:
        evaluation = row.evaluation
        line: list[Value] = [
            evaluation.label if row.rank else f"{evaluation} ({evaluation.unranked_because})"
        ]
        for name, cell in zip(metrics, row.cells, strict=True):
            line.append(Score(*cell, contest=name if row.rank else "") if cell else None)
        line.append(evaluation.result["images"])
        if with_classes:
            line.append(_score(evaluation.result.get("class_accuracy"), "classes" if row.rank else ""))
        lines.append(line)
    warnings = [_warnings(row.evaluation) for row in rows]
    return Table(header, lines, warnings, title=f"Captioning results on the {split} split.")


def slices_table(evaluation: Evaluation, metrics: list[str]) -> Table:
    result = evaluation.result
    with_classes = result.get("class_accuracy") is not None
    header = ["Label", "Images", *(METRIC_LABELS[name] for name in metrics)]
    if with_classes:
        header.append("Class accuracy")
    lines = []
    for row in [*result.get("by_label", []), *result.get("by_metadata", [])]:
        line = [row["label"], row["images"], *(_score(row["scores"].get(name)) for name in metrics)]
        if with_classes:
            line.append(_score(row["class_accuracy"]))
        lines.append(line)
    title = f"Scores of {evaluation} on the {evaluation.split} split, by label."
    return Table(header, lines, [_warnings(evaluation)] * len(lines), title=title)


def comparison_warnings(first: Evaluation, second: Evaluation, images: int) -> list[str]:
    """Return what there is to say of the shared images, and then of each side, under its name."""
    warnings = few_images_warning(images)
    for evaluation in (first, second):
        about_size = few_images_warning(evaluation.result["images"])
        warnings += [f"{evaluation}: {text}" for text in _warnings(evaluation) if text not in about_size]
    return warnings


def comparison_table(
    sides: tuple[Evaluation, Evaluation],
    scores: tuple[Scores, Scores],
    tests: Mapping[str, Difference],
    images: int,
) -> Table:
    lines: list[list[Value]] = []
    for name in metrics_in([dict.fromkeys(tests, 0.0)]):
        test = tests[name]
        contest = name if is_fair(*sides) else ""
        both = [Score(side.scores[name], contest=contest) for side in scores]
        lines.append(
            [METRIC_LABELS[name], *both, Score(test.difference, (test.low, test.high)), test.p_value]
        )
    return Table(
        ["Metric", sides[0].label, sides[1].label, "Difference", "p"],
        lines,
        [comparison_warnings(*sides, images)] * len(lines),
        title=f"A paired comparison on {images:,} images of the {sides[0].split} split.",
        interval_headers={"Difference": ("Low", "High")},
    )


def is_fair(first: Evaluation, second: Evaluation) -> bool:
    """Say whether neither has read the answers. Missing images do not matter, as both go without them."""
    return not any(side.oracle or side.result.get("learned_images") for side in (first, second))


def _score(value: float | None, contest: str = "") -> Score | None:
    return None if value is None else Score(value, contest=contest)


def _warnings(evaluation: Evaluation) -> list[str]:
    result = evaluation.result
    if evaluation.source == Evaluation.Source.PEOPLE:
        return [*few_images_warning(result["images"]), HUMAN_NOTE]
    warnings = list(result["warnings"])
    if rest := result.get("scores_without_learned"):
        warnings.append(
            f"On the {evaluation.unlearned_images:,} that it did not learn from, its CIDEr is "
            f"{rest['CIDEr']:.3f}, or {100 * rest['CIDEr']:.1f} when multiplied by 100."
        )
    return warnings
