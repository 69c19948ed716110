"""Editing a dataset's prompt sets."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from captioning.ml.methods.prefix.config import DRAWN_PROMPTS, SHIPPED_PROMPTS
from captioning.ml.methods.prefix.prompts import draw_prompts, shipped_prompts
from captioning.training.forms import PromptSetForm
from captioning.training.selectors import training_captions
from captioning.training.services.prompt_sets import delete_prompt_set, save_prompt_set
from datasets.core.permissions import dataset_page
from datasets.core.views import form_page, post_data
from datasets.models import Dataset, Role
from moco_common.errors import MocoError


@form_page
@dataset_page(Role.ADMIN)
def prompt_sets_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    sets = {prompt_set.name: prompt_set for prompt_set in dataset.prompt_sets.all()}
    if (name := request.POST.get("delete", "")) in sets:
        delete_prompt_set(dataset=dataset, name=name)
        messages.success(request, f"Deleted the prompt set {name}.")
        return redirect("prompt-sets", dataset.slug)
    shown = request.GET.get("set", SHIPPED_PROMPTS)
    initial: dict[str, Any] = {}
    if shown in sets:
        initial["name"] = shown
        prompts = sets[shown].prompts
    elif shown == DRAWN_PROMPTS:
        prompts = draw_prompts(training_captions(dataset).values_list("text", flat=True).iterator())
    else:
        prompts = shipped_prompts()
    form = PromptSetForm(post_data(request), initial={**initial, "prompts": "\n".join(prompts)})
    if form.is_valid():
        name = form.cleaned_data["name"]
        text = form.cleaned_data["prompts"]
        try:
            saved = save_prompt_set(dataset=dataset, name=name, lines=text.splitlines())
            messages.success(request, f"Saved {len(saved.prompts):,} prompts as {name}.")
            return redirect(f"{request.path}?set={name}")
        except MocoError as error:
            form.add_error(None, str(error))
    context = {"dataset": dataset, "form": form, "sets": sets.values(), "shown": shown}
    return render(request, "training/prompt_sets.html", context)
