"""Editing a dataset's prompt sets."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from captioning.ml.methods.prefix.config import DRAWN_PROMPTS, SHIPPED_PROMPTS
from captioning.ml.methods.prefix.prompts import draw_prompts, shipped_prompts
from captioning.training.forms import PromptSetForm
from captioning.training.selectors import training_captions
from datasets.core.permissions import dataset_page
from datasets.core.views import form_page, post_data
from datasets.models import Dataset, Role


@form_page
@dataset_page(Role.ADMIN)
def prompt_sets_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    sets = {each.name: each for each in dataset.prompt_sets.all()}
    if doomed := sets.get(request.POST.get("delete", "")):
        doomed.delete()
        messages.success(request, f"Deleted the prompt set {doomed.name}.")
        return redirect("prompt-sets", dataset.slug)
    shown = request.GET.get("set", SHIPPED_PROMPTS)
    initial: dict[str, Any] = {}
    if shown in sets:
        initial["name"], prompts = shown, sets[shown].prompts
    elif shown == DRAWN_PROMPTS:
        prompts = draw_prompts(training_captions(dataset).values_list("text", flat=True).iterator())
    else:
        prompts = shipped_prompts()
    form = PromptSetForm(post_data(request), initial={**initial, "prompts": "\n".join(prompts)})
    if form.is_valid():
        name, prompts = form.cleaned_data["name"], form.cleaned_data["prompts"]
        dataset.prompt_sets.update_or_create(name=name, defaults={"prompts": prompts})
        messages.success(request, f"Saved {len(prompts):,} prompts as {name}.")
        return redirect(f"{request.path}?set={name}")
    context = {"dataset": dataset, "form": form, "sets": sets.values(), "shown": shown}
    return render(request, "training/prompt_sets.html", context)
