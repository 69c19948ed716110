"""The Suggestions page. Each of its forms posts to an address of its own, which also shows the page."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from captioning.captioners.registry import DEFAULT_CAPTIONER
from captioning.effort.jobs import EFFORT, HELD_OUT, start_replay
from captioning.learning.jobs import LEARN
from captioning.learning.settings import change_learning
from captioning.models import Learning
from captioning.suggestions.forms import CompareModelsForm, LearningForm, PrecaptionForm
from captioning.suggestions.jobs.compare_models import COMPARE_MODELS, compared_images, start_model_comparison
from captioning.suggestions.jobs.precaption import PRECAPTION, start_precaption
from captioning.suggestions.jobs.try_prompt import TRY_PROMPT, start_prompt_trial
from captioning.suggestions.model_choices import choices_with_fit
from captioning.suggestions.selectors import (
    LATEST_CAPTIONS,
    current_sources,
    real_work,
    suggestion_counts,
    verdict_records,
)
from captioning.training.services.current_model import choose_model, current_model, usable_models
from datasets.core.borrowing import readable_suggestions
from datasets.core.permissions import current_user, dataset_page, require_role
from datasets.core.views import parse_id
from datasets.models import Dataset, Role
from moco_common.errors import MocoError

SHOWN_SUGGESTIONS = 5
SHOWN_REPLAYS = 10
SHOWN_VERDICTS = 20


@dataset_page(Role.REVIEWER)
@require_safe
def suggestions_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    return _page(request, dataset)


@dataset_page(Role.ADMIN)
def precaption(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    if request.method != "POST":
        return _page(request, dataset)
    form = PrecaptionForm(request.POST, dataset=dataset)
    if not form.is_valid():
        return _page(request, dataset, precaption_form=form)
    start_precaption(dataset=dataset, user=current_user(request), **form.cleaned_data)
    return _back_to(dataset, "#precaption")


@dataset_page(Role.ADMIN)
def learning(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    if request.method != "POST":
        return _page(request, dataset)
    form = LearningForm(request.POST, instance=Learning.of(dataset))
    if form.is_valid():
        try:
            return _try_or_save(request, dataset, form.cleaned_data)
        except MocoError as error:
            form.add_error(None, str(error))
    messages.error(request, "The settings are not saved. Their form, further down, says why.")
    return _page(request, dataset, form=form)


def _try_or_save(request: HttpRequest, dataset: Dataset, values: dict[str, Any]) -> HttpResponse:
    if "try" in request.POST:
        job = start_prompt_trial(
            dataset=dataset,
            model=values["vlm_model"],
            prompt=values["vlm_prompt"],
            user=current_user(request),
        )
        return _back_to(dataset, f"?trial={job.pk}#trial")
    change_learning(dataset=dataset, **values)
    messages.success(request, "The settings are saved.")
    return _back_to(dataset)


@dataset_page(Role.ADMIN)
def compare_models(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    if request.method != "POST":
        return _page(request, dataset)
    form = CompareModelsForm(request.POST)
    if form.is_valid():
        try:
            start_model_comparison(dataset=dataset, user=current_user(request), **form.cleaned_data)
            return _back_to(dataset, "#models")
        except MocoError as error:
            form.add_error("second", str(error))
    messages.error(request, "Nothing is compared. The form, further down, says why.")
    return _page(request, dataset, compare_form=form)


@dataset_page(Role.ADMIN)
@require_POST
def choose_current(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    chosen = request.POST.get("model", "")
    model = get_object_or_404(dataset.trained_models, pk=parse_id(chosen)) if chosen else None
    choose_model(dataset=dataset, model=model, user=current_user(request))
    messages.success(request, f"Suggestions now use {model or 'no trained model'}.")
    return _back_to(dataset)


@dataset_page(Role.REVIEWER)
def replay(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    if request.method != "POST":
        return _page(request, dataset)
    require_role(current_user(request), Role.ADMIN)
    start_replay(dataset=dataset, split=request.POST.get("split", ""), user=current_user(request))
    return _back_to(dataset, "#replay")


def _back_to(dataset: Dataset, place: str = "") -> HttpResponse:
    return redirect(reverse("suggestions", args=[dataset.slug]) + place)


def _page(request: HttpRequest, dataset: Dataset, **refused_forms: object) -> HttpResponse:
    counts = suggestion_counts(dataset)
    latest = readable_suggestions(current_user(request), dataset).filter(image__dataset=dataset, rank=0)
    sources, typed = real_work(dataset)
    context = {
        "dataset": dataset,
        **counts,
        "now": current_sources(dataset, counts["lenders"]),
        "examples": latest.select_related("image").order_by("-id")[:SHOWN_SUGGESTIONS],
        "verdict_records": verdict_records(dataset),
        "sources": sources,
        "typed": typed,
        "latest": LATEST_CAPTIONS,
        "replays": EFFORT.of(dataset)[:SHOWN_REPLAYS],
        "splits": HELD_OUT,
    }
    if current_user(request).is_admin:
        context |= _admin_context(request, dataset) | refused_forms
    return render(request, "suggestions/suggestions.html", context)


def _admin_context(request: HttpRequest, dataset: Dataset) -> dict[str, Any]:
    trial = TRY_PROMPT.of(dataset).filter(pk=parse_id(request.GET.get("trial", ""))).first()
    tried = {}
    if trial:
        params = TRY_PROMPT.params_of(trial)
        tried = {"vlm_model": params.model, "vlm_prompt": params.prompt}
    chosen = {"model": request.GET.get("model", DEFAULT_CAPTIONER)}
    return {
        "precaption_form": PrecaptionForm(dataset=dataset, initial=chosen),
        "precaption_job": PRECAPTION.latest(dataset),
        "form": LearningForm(instance=Learning.of(dataset), initial=tried),
        "trial": trial,
        "model_choices": choices_with_fit(),
        "compare_form": CompareModelsForm(initial={"first": Learning.of(dataset).vlm_name}),
        "compare_job": COMPARE_MODELS.latest(dataset),
        "compared": compared_images(dataset),
        "refresh_job": LEARN.latest(dataset),
        "current": current_model(dataset),
        "models": usable_models(dataset),
        "verdicts": dataset.verdicts.select_related("model", "user")[:SHOWN_VERDICTS],
    }
