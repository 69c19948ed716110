"""Editing a dataset's prompt sets."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from captioning.ml.config import DRAWN_PROMPTS, SHIPPED_PROMPTS
from captioning.ml.prompts import draw_prompts, shipped_prompts
from captioning.training.estimate import learning_captions
from captioning.training.prompt_sets import BUILT_IN
from datasets.access import dataset_page
from datasets.models import Dataset, Role
from datasets.pages import form_page, posted

MOST_PROMPTS = 2000


class PromptSetForm(forms.Form):
    name = forms.SlugField(
        max_length=60,
        help_text="Saving under the name of one of your sets replaces it.",
        error_messages={"invalid": "Use letters, digits, - and _, with no spaces."},
    )
    prompts = forms.CharField(widget=forms.Textarea({"rows": 22}), help_text="One sentence a line.")

    def clean_name(self) -> str:
        if self.cleaned_data["name"] in BUILT_IN:
            raise forms.ValidationError("A built-in set has this name. Choose another.")
        return self.cleaned_data["name"]

    def clean_prompts(self) -> list[str]:
        lines = (" ".join(line.split()) for line in self.cleaned_data["prompts"].splitlines())
        prompts = list(dict.fromkeys(filter(None, lines)))
        if not 2 <= len(prompts) <= MOST_PROMPTS:
            raise forms.ValidationError(
                f"A set takes from 2 to {MOST_PROMPTS:,} different prompts, not {len(prompts):,}."
            )
        return prompts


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
        prompts = draw_prompts(learning_captions(dataset).values_list("text", flat=True).iterator())
    else:
        prompts = shipped_prompts()
    form = PromptSetForm(posted(request), initial={**initial, "prompts": "\n".join(prompts)})
    if form.is_valid():
        name, prompts = form.cleaned_data["name"], form.cleaned_data["prompts"]
        dataset.prompt_sets.update_or_create(name=name, defaults={"prompts": prompts})
        messages.success(request, f"Saved {len(prompts):,} prompts as {name}.")
        return redirect(f"{request.path}?set={name}")
    context = {"dataset": dataset, "form": form, "sets": sets.values(), "shown": shown}
    return render(request, "captioning/prompt_sets.html", context)
