"""A split's evaluations, ranked. Only those scored against the same references share a board."""

from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from captioning.captioners.registry import list_captioners
from captioning.evaluation.forms import StartForm
from captioning.evaluation.jobs import BASELINE
from captioning.evaluation.services import start_evaluation
from captioning.evaluation.tables import METRIC_LABELS, Table, Value, download, metrics_in
from captioning.metrics import read_results
from captioning.models import Evaluation
from datasets.core.permissions import current_user, dataset_page
from datasets.models import Dataset, Role, Split
from datasets.snapshots.services import get_snapshot
from moco_common.errors import MocoError
from worker.models import Job


@dataclass(frozen=True)
class Row:
    evaluation: Evaluation
    rank: int | None
    cells: list[tuple[float, tuple[float, float]] | None]


def ranked_rows(evaluations: list[Evaluation]) -> tuple[list[str], list[Row]]:
    """From newest first. A captioner shows once, and ranks go by CIDEr."""
    latest: dict[object, Evaluation] = {}
    for each in evaluations:
        latest.setdefault((each.source, each.captioner or each.label), each)
    shown = sorted(
        latest.values(), key=lambda each: (bool(each.unranked_because), -each.result["scores"]["CIDEr"])
    )
    metrics = metrics_in([each.result["scores"] for each in shown])
    return metrics, [
        Row(each, None if each.unranked_because else place, score_cells(each, metrics))
        for place, each in enumerate(shown, start=1)
    ]


def score_cells(evaluation: Evaluation, metrics: list[str]) -> list[Any]:
    scores, intervals = evaluation.result["scores"], evaluation.result["intervals"]
    return [(scores[name], intervals[name]) if name in scores else None for name in metrics]


def _table(metrics: list[str], rows: list[Row], with_classes: bool) -> Table:
    header = ["Model", *map(METRIC_LABELS.__getitem__, metrics), "CIDEr low", "CIDEr high", "Images"]
    lines = []
    for row in rows:
        result, note = row.evaluation.result, row.evaluation.unranked_because
        line: list[Value] = [row.evaluation.label + (f" ({note})" if note else "")]
        line += [*map(result["scores"].get, metrics), *result["intervals"]["CIDEr"], result["images"]]
        lines.append(line + [result.get("class_accuracy")] * with_classes)
    return Table(header + ["Class accuracy"] * with_classes, lines)


def _start(request: HttpRequest, dataset: Dataset) -> Job:
    form = StartForm(request.POST, request.FILES)
    if not form.is_valid():
        field, errors = next(iter(form.errors.items()))
        raise MocoError(f"{field.capitalize()}: {errors[0]}")
    values, results = form.cleaned_data, None
    if file := values["file"]:
        if file.size > settings.MOCO_MAX_ANNOTATION_BYTES:
            raise MocoError(f"{file.name} is over the limit of {settings.MOCO_MAX_ANNOTATION_BYTES:,} bytes.")
        results = (values["name"] or PurePath(file.name).stem, file.read())
        read_results(results[1], name=file.name)  # refuses a wrong file now, not in the job
    return start_evaluation(
        dataset=dataset,
        model=values["model"],
        results=results,
        split=values["split"],
        snapshot=get_snapshot(dataset, values["snapshot"]) if values["snapshot"] else None,
        user=current_user(request),
    )


@dataset_page(Role.ADMIN)
def leaderboard(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    if request.method == "POST":
        return redirect(_start(request, dataset).link)
    finished = dataset.evaluations.exclude(references_hash="").select_related("snapshot")
    split = request.GET.get("split", "")
    if split not in Split.values:
        split = finished.values_list("split", flat=True).first() or Split.TEST
    boards: dict[str, list[Evaluation]] = {}
    for evaluation in finished.filter(split=split):
        boards.setdefault(evaluation.references_hash, []).append(evaluation)
    board = boards.get(request.GET.get("references", "")) or next(iter(boards.values()), [])
    metrics, rows = ranked_rows(board)
    with_classes = any(each.result.get("class_accuracy") is not None for each in board)
    if "download" in request.GET:
        return download(
            _table(metrics, rows, with_classes), f"{dataset.slug}-{split}", request.GET["download"]
        )
    context = {
        "dataset": dataset,
        "split": split,
        "splits": Split.values,
        "choices": list_captioners(dataset),
        "chosen": request.GET.get("model", ""),
        "boards": [each[0] for each in boards.values()],
        "newest": board[0] if board else None,
        "metrics": [METRIC_LABELS[name] for name in metrics],
        "rows": rows,
        "comparable": [row.evaluation for row in rows if row.evaluation.source != Evaluation.Source.PEOPLE],
        "with_classes": with_classes,
        "lacks_baseline": all(each.captioner != BASELINE for each in board),
        "unavailable": board[0].result["unavailable"] if board else {},
        "unfinished": dataset.evaluations.filter(references_hash="").select_related("job"),
    }
    return render(request, "evaluation/leaderboard.html", context)
