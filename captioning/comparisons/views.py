"""The admin's pages of blind comparisons, and the page on which members judge."""

from typing import Any

from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from captioning.comparisons import selectors, services
from captioning.comparisons.forms import StartForm
from captioning.comparisons.results import result_of
from captioning.models import Comparison, Pair
from datasets.core.permissions import current_user, dataset_page, get_visible
from datasets.core.tables import requested_download
from datasets.core.views import form_page, parse_id, post_data, refusal_on
from datasets.models import Dataset, Role
from moco_common.errors import MocoError


@dataset_page(Role.ADMIN)
def comparisons_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    form = StartForm(post_data(request), dataset)
    if form.is_valid():
        with refusal_on(form, "captioners"):
            job = services.start_comparison(dataset=dataset, user=current_user(request), **form.cleaned_data)
            return redirect(job.link)
    comparisons = dataset.comparisons.select_related("job").annotate(judged=Count("pairs__judgements"))
    context = {"form": form, "comparisons": comparisons.order_by("-id")}
    return render(request, "comparisons/comparisons.html", context)


@form_page
def comparison_page(request: HttpRequest, comparison_id: int) -> HttpResponse:
    rows = Comparison.objects.select_related("dataset", "job")
    comparison = get_visible(current_user(request), rows, comparison_id, min_role=Role.ADMIN)
    dataset = comparison.dataset
    if "delete" in request.POST:
        services.delete_comparison(comparison=comparison)
        messages.success(request, "The comparison is deleted.")
        return redirect("comparisons", dataset.slug)
    if request.method == "POST":
        services.set_open(comparison=comparison, is_open="close" not in request.POST)
        return redirect(comparison)
    result = result_of(comparison)
    table = result.table(comparison.warnings)
    if "download" in request.GET:
        return requested_download(request, table, f"{dataset.slug}-judged-{comparison.pk}")
    context = {
        "dataset": dataset,
        "tab": "comparisons",
        "comparison": comparison,
        "result": result,
        "table": table,
        "held_back": selectors.held_back_pairs(comparison).count(),
    }
    return render(request, "comparisons/comparison.html", context)


@dataset_page()
@never_cache
def judge_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    user = current_user(request)
    if request.method == "POST":
        pairs = Pair.objects.filter(comparison__dataset=dataset, pk=parse_id(request.POST.get("pair", "")))
        try:
            if (sent := pairs.first()) is None:
                raise MocoError("That pair is gone, so your choice was not counted.")
            choice = request.POST.get("choice", "")
            false = request.POST.getlist("false")
            services.judge(pair=sent, user=user, choice=choice, false=false)
        except MocoError as error:
            messages.warning(request, str(error))
        return redirect("judge", dataset.slug)
    own = selectors.own_judgements(dataset, user).select_related("pair__image").order_by("-id")
    revisited = own.filter(pair=parse_id(request.GET.get("pair", ""))).first()
    pair = revisited.pair if revisited else selectors.next_pair(dataset, user)
    context: dict[str, Any] = {
        "pair": pair,
        "revisited": revisited,
        "previous": (own.filter(id__lt=revisited.pk) if revisited else own).first(),
        "done": own.count(),
        "left": selectors.waiting_pairs(dataset, user).count(),
    }
    if pair:
        context["sides"] = zip(("left", "right"), "12", "QW", selectors.sides(pair, user), strict=True)
    return render(request, "comparisons/judge.html", context)
