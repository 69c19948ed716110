from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from captioning.models import Learning
from captioning.suggestions.forms import LearningForm
from captioning.suggestions.jobs.refresh import LEARN
from captioning.suggestions.jobs.try_prompt import TRY_PROMPT, start_prompt_trial
from captioning.suggestions.services.settings import change_learning
from captioning.training.services.current_model import choose_model, current_model, usable_models
from datasets.core.permissions import current_user, dataset_page
from datasets.core.views import parse_id, post_data
from datasets.models import Dataset, Role
from moco_common.errors import MocoError


@dataset_page(Role.ADMIN)
def learning_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    trials = TRY_PROMPT.of(dataset)
    trial = trials.filter(pk=parse_id(request.GET.get("trial", ""))).first()
    tried = {}
    if trial:
        params = TRY_PROMPT.params_of(trial)
        tried = {"vlm_model": params.model, "vlm_prompt": params.prompt}
    form = LearningForm(post_data(request), instance=Learning.of(dataset), initial=tried)
    if form.is_valid():
        try:
            if "try" in request.POST:
                model, prompt = form.cleaned_data["vlm_model"], form.cleaned_data["vlm_prompt"]
                job = start_prompt_trial(
                    dataset=dataset, model=model, prompt=prompt, user=current_user(request)
                )
                return redirect(f"{request.path}?trial={job.pk}#trial")
            change_learning(dataset=dataset, **form.cleaned_data)
            messages.success(request, "The settings are saved.")
            return redirect("learning", dataset.slug)
        except MocoError as error:
            form.add_error(None, str(error))
    context = {
        "dataset": dataset,
        "form": form,
        "trial": trial,
        "current": current_model(dataset),
        "models": usable_models(dataset),
        "verdicts": dataset.verdicts.select_related("model", "user")[:20],
        "job": LEARN.latest(dataset),
    }
    return render(request, "suggestions/settings.html", context)


@dataset_page(Role.ADMIN)
@require_POST
def choose_current(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    chosen = request.POST.get("model", "")
    model = get_object_or_404(dataset.trained_models, pk=parse_id(chosen)) if chosen else None
    choose_model(dataset=dataset, model=model, user=current_user(request))
    messages.success(request, f"Suggestions now use {model or 'no trained model'}.")
    return redirect("learning", dataset.slug)
