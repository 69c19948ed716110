"""The leaderboard, an evaluation's page, and the comparison of two. A board shares its references."""

from typing import Any

from django.contrib import messages
from django.db.models import Exists, OuterRef, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST, require_safe

from captioning.captioners.registry import runnable_captioners
from captioning.comparisons.results import result_of
from captioning.evaluation import services
from captioning.evaluation.columns import METRIC_LABELS, metrics_in
from captioning.evaluation.forms import StartForm
from captioning.evaluation.jobs import BASELINE
from captioning.evaluation.selectors import paired_scores
from captioning.evaluation.tables import (
    comparison_table,
    comparison_warnings,
    is_fair,
    ranked_rows,
    ranking_table,
    score_cells,
    slices_table,
)
from captioning.metrics import paired_test
from captioning.models import Evaluation, Judgement
from datasets.core.permissions import current_user, dataset_page, get_visible
from datasets.core.tables import requested_download
from datasets.core.views import paginate, parse_id
from datasets.exports.ids import coco_results
from datasets.models import Attribute, Dataset, Label, Role, Split
from moco_common.errors import MocoError
from worker.models import Job

IMAGES_PER_PAGE = 20
MAX_DIFFERENT = 8
SIGNIFICANCE = 0.05


def _start(request: HttpRequest, dataset: Dataset) -> Job:
    form = StartForm(request.POST, request.FILES)
    if not form.is_valid():
        field, errors = next(iter(form.errors.items()))
        raise MocoError(f"{field.capitalize()}: {errors[0]}")
    file = form.cleaned_data["file"]
    results = services.uploaded_results(file) if file else None
    return services.start_evaluation(
        dataset=dataset, options=form.options(), results=results, user=current_user(request)
    )


def _blank_form(dataset: Dataset, id_prefix: str) -> StartForm:
    form = StartForm(auto_id=f"{id_prefix}-%s")
    form.offer_snapshots(dataset)
    return form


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
    with_classes = any(evaluation.result.get("class_accuracy") is not None for evaluation in board)
    table = ranking_table(split, metrics, rows, with_classes=with_classes)
    if "download" in request.GET:
        return requested_download(request, table, f"{dataset.slug}-{split}")
    has_judgements = Exists(Judgement.objects.filter(pair__comparison=OuterRef("pk")))
    judged = dataset.comparisons.filter(has_judgements, split=split).first()
    context = {
        "split": split,
        "splits": Split.values,
        "model_form": _blank_form(dataset, "model"),
        "file_form": _blank_form(dataset, "file"),
        "choices": runnable_captioners(dataset)[0],
        "chosen": request.GET.get("model", ""),
        "boards": [evaluations[0] for evaluations in boards.values()],
        "newest": board[0] if board else None,
        "metrics": [METRIC_LABELS[name] for name in metrics],
        "rows": rows,
        "table": table,
        "comparable": [row.evaluation for row in rows if row.evaluation.source != Evaluation.Source.PEOPLE],
        "with_classes": with_classes,
        "with_fit": any(evaluation.result.get("image_fit") for evaluation in board),
        "lacks_baseline": all(evaluation.captioner != BASELINE for evaluation in board),
        "unavailable": board[0].result["unavailable"] if board else {},
        "judged": judged and {"comparison": judged, "result": result_of(judged)},
        "unfinished": dataset.evaluations.filter(references_hash="").select_related("job"),
    }
    return render(request, "evaluation/leaderboard.html", context)


def _evaluation(request: HttpRequest, evaluation_id: int) -> Evaluation:
    evaluations = Evaluation.objects.select_related("dataset", "snapshot", "job")
    return get_visible(current_user(request), evaluations, evaluation_id, min_role=Role.ADMIN)


@require_safe
def evaluation_page(request: HttpRequest, evaluation_id: int) -> HttpResponse:
    evaluation = _evaluation(request, evaluation_id)
    context: dict[str, Any] = {"dataset": evaluation.dataset, "tab": "leaderboard", "evaluation": evaluation}
    if not evaluation.is_finished:
        return render(request, "evaluation/evaluation.html", context)
    metrics = metrics_in([evaluation.result["scores"]])
    by_label = slices_table(evaluation, metrics)
    if request.GET.get("download") == "json":
        content = coco_results(
            evaluation.dataset, evaluation.images.order_by("image").values_list("image", "caption")
        )
        disposition = content_disposition_header(True, f"results-{evaluation.pk}.json")
        return HttpResponse(content, "application/json", headers={"Content-Disposition": disposition})
    if "download" in request.GET:
        return requested_download(request, by_label, f"labels-{evaluation.pk}")
    order = "-score" if request.GET.get("order") == "best" else "score"
    images = evaluation.images.select_related("image").defer("statistics").order_by(order, "id")
    if label := request.GET.get("label"):
        name, _, value = label.partition("=")
        labelled = Label.objects.filter(name=label)
        tagged = Attribute.objects.filter(name=name, value=value)
        images = images.filter(Q(image__in=labelled.values("image")) | Q(image__in=tagged.values("image")))
    without = evaluation.result.get("scores_without_learned")
    context |= {
        "result": evaluation.result,
        "metrics": [METRIC_LABELS[name] for name in metrics],
        "cells": score_cells(evaluation, metrics),
        "without_learned": without and [without[name] for name in metrics],
        "table": by_label,
        "label_rows": by_label.texts(),
        "page": paginate(request, images, IMAGES_PER_PAGE),
    }
    return render(request, "evaluation/evaluation.html", context)


@require_POST
def delete_evaluation(request: HttpRequest, evaluation_id: int) -> HttpResponse:
    evaluation = _evaluation(request, evaluation_id)
    services.delete_evaluation(evaluation=evaluation)
    messages.success(request, "The evaluation is deleted.")
    return redirect("leaderboard", evaluation.dataset.slug)


@dataset_page(Role.ADMIN)
@require_safe
def compare(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    ids = [parse_id(request.GET.get(name, "")) for name in ("first", "second")]
    if not all(ids) or ids[0] == ids[1]:
        raise MocoError("Choose two different evaluations on the leaderboard.")
    first, second = (get_object_or_404(dataset.evaluations.exclude(references_hash=""), pk=pk) for pk in ids)
    pairs, one, other = paired_scores(first, second)
    tests = paired_test(one, other)
    table = comparison_table((first, second), (one, other), tests, len(pairs))
    if "download" in request.GET:
        return requested_download(request, table, f"comparison-{first.pk}-{second.pk}")
    pairs.sort(key=lambda pair: pair[1].score - pair[0].score)
    cider = tests["CIDEr"]
    context = {
        "first": first,
        "second": second,
        "images": len(pairs),
        "table": table,
        "warnings": comparison_warnings(first, second, len(pairs)),
        "is_fair": is_fair(first, second),
        "significance": SIGNIFICANCE,
        "cider": cider,
        "winner": (first if cider.difference > 0 else second) if cider.p_value < SIGNIFICANCE else None,
        "extremes": [
            (first, [pair for pair in pairs if pair[0].score > pair[1].score][:MAX_DIFFERENT]),
            (second, [pair for pair in reversed(pairs) if pair[0].score < pair[1].score][:MAX_DIFFERENT]),
        ],
    }
    return render(request, "evaluation/compare.html", context)
