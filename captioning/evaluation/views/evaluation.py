"""The pages that show one evaluation, and compare two."""

import numpy as np
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST, require_safe

from captioning.evaluation import services
from captioning.evaluation.tables import METRIC_LABELS, Table, download, metrics_in
from captioning.evaluation.views.leaderboard import score_cells
from captioning.metrics import Scores, paired_test
from captioning.models import Evaluation, ScoredImage
from datasets.core.permissions import current_user, dataset_page, get_visible
from datasets.core.views import paginate, parse_id
from datasets.exporting.results import coco_results
from datasets.models import Dataset, Label, Role
from moco_common.errors import MocoError

IMAGES_A_PAGE = 20
MAX_DIFFERENT = 8
SIGNIFICANCE = 0.05


def _evaluation(request: HttpRequest, evaluation_id: int) -> Evaluation:
    evaluations = Evaluation.objects.select_related("dataset", "snapshot", "job")
    return get_visible(current_user(request), evaluations, evaluation_id, min_role=Role.ADMIN)


def _label_table(evaluation: Evaluation, metrics: list[str]) -> Table:
    extra = ["class_accuracy"] * (evaluation.result.get("class_accuracy") is not None)
    rows = [
        [row["label"], row["images"], *map(row["scores"].get, metrics), *map(row.get, extra)]
        for row in evaluation.result.get("by_label", [])
    ]
    return Table(
        ["Label", "Images", *map(METRIC_LABELS.__getitem__, metrics), *["Class accuracy"] * len(extra)], rows
    )


@require_safe
def evaluation_page(request: HttpRequest, evaluation_id: int) -> HttpResponse:
    evaluation = _evaluation(request, evaluation_id)
    context: dict[str, object] = {
        "dataset": evaluation.dataset,
        "tab": "leaderboard",
        "evaluation": evaluation,
    }
    if not evaluation.is_finished:
        return render(request, "evaluation/evaluation.html", context)
    metrics = metrics_in([evaluation.result["scores"]])
    by_label = _label_table(evaluation, metrics)
    if request.GET.get("download") == "json":
        content = coco_results(
            evaluation.dataset, evaluation.images.order_by("image").values_list("image", "caption")
        )
        disposition = content_disposition_header(True, f"results-{evaluation.pk}.json")
        return HttpResponse(content, "application/json", headers={"Content-Disposition": disposition})
    if "download" in request.GET:
        return download(by_label, f"labels-{evaluation.pk}", request.GET["download"])
    order = "-score" if request.GET.get("order") == "best" else "score"
    images = evaluation.images.select_related("image").defer("statistics").order_by(order, "id")
    if label := request.GET.get("label"):
        images = images.filter(image__in=Label.objects.filter(name=label).values("image"))
    without = evaluation.result.get("scores_without_learned")
    context |= {
        "result": evaluation.result,
        "metrics": [METRIC_LABELS[name] for name in metrics],
        "cells": score_cells(evaluation, metrics),
        "without_learned": without and [without[name] for name in metrics],
        "label_header": by_label.header,
        "label_rows": by_label.texts(3, "–"),
        "page": paginate(request, images, IMAGES_A_PAGE),
    }
    return render(request, "evaluation/evaluation.html", context)


@require_POST
def delete_evaluation(request: HttpRequest, evaluation_id: int) -> HttpResponse:
    evaluation = _evaluation(request, evaluation_id)
    services.delete_evaluation(evaluation=evaluation)
    messages.success(request, "The evaluation is deleted.")
    return redirect("leaderboard", evaluation.dataset.slug)


def _scores_of(rows: list[ScoredImage]) -> Scores:
    return Scores({name: np.array([row.statistics[name] for row in rows]) for name in rows[0].statistics})


@dataset_page(Role.ADMIN)
@require_safe
def compare(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    ids = [parse_id(request.GET.get(name, "")) for name in ("first", "second")]
    if not all(ids) or ids[0] == ids[1]:
        raise MocoError("Choose two different evaluations on the leaderboard.")
    first, second = (get_object_or_404(dataset.evaluations.exclude(references_hash=""), pk=pk) for pk in ids)
    if first.references_hash != second.references_hash:
        raise MocoError("These two were scored against different references. Evaluate the older one again.")
    theirs = {row.image_id: row for row in second.images.all()}
    ours = first.images.select_related("image").order_by("id")
    pairs = [(row, theirs[row.image_id]) for row in ours if row.image_id in theirs]
    if not pairs:
        raise MocoError("These two have no scored image in common.")
    one, other = (_scores_of(list(rows)) for rows in zip(*pairs, strict=True))
    tests = paired_test(one, other)
    table = Table(
        ["Metric", first.label, second.label, "Difference", "Low", "High", "p"],
        [
            [METRIC_LABELS[name], one.scores[name], other.scores[name], *vars(tests[name]).values()]
            for name in metrics_in([dict.fromkeys(tests, 0.0)])
        ],
    )
    if "download" in request.GET:
        return download(table, f"comparison-{first.pk}-{second.pk}", request.GET["download"])
    pairs.sort(key=lambda pair: pair[1].score - pair[0].score)
    cider = tests["CIDEr"]
    context = {
        "dataset": dataset,
        "first": first,
        "second": second,
        "images": len(pairs),
        "rows": table.rows,
        "significance": SIGNIFICANCE,
        "cider": cider,
        "winner": (first if cider.difference > 0 else second) if cider.p_value < SIGNIFICANCE else None,
        "extremes": [
            (first, [pair for pair in pairs if pair[0].score > pair[1].score][:MAX_DIFFERENT]),
            (second, [pair for pair in reversed(pairs) if pair[0].score < pair[1].score][:MAX_DIFFERENT]),
        ],
    }
    return render(request, "evaluation/compare.html", context)
