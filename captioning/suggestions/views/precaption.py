from django import forms
from django.db.models import Exists, OuterRef
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from captioning.captioners.registry import DEFAULT_CAPTIONER, list_captioners
from captioning.suggestions.jobs.precaption import PRECAPTION, start_precaption
from datasets.core.permissions import current_user, dataset_page
from datasets.core.views import form_page, post_data
from datasets.models import Dataset, Role, Split, Suggestion

SHOWN = 20


@form_page
@dataset_page(Role.ADMIN)
def precaption_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    class PrecaptionForm(forms.Form):
        model = forms.ChoiceField(
            choices=[(each.name, each.label) for each in list_captioners(dataset) if not each.oracle],
            initial=request.GET.get("model", DEFAULT_CAPTIONER),
        )
        split = forms.ChoiceField(
            label="Images",
            required=False,
            choices=[
                ("", "Those that still need captions"),
                *((name, f"All in {name}") for name in Split.values),
            ],
        )

    form = PrecaptionForm(post_data(request))
    if form.is_valid():
        start_precaption(dataset=dataset, user=current_user(request), **form.cleaned_data)
        return redirect("precaption", dataset.slug)
    waiting = dataset.images.filter(excluded=False, caption_count__lt=dataset.captions_per_image)
    waiting = waiting.exclude(split__in=dataset.blind_splits)
    latest = Suggestion.objects.filter(image__dataset=dataset, rank=0).select_related("image")
    context = {
        "dataset": dataset,
        "form": form,
        "job": PRECAPTION.latest(dataset),
        "waiting": waiting.count(),
        "suggested": waiting.filter(Exists(Suggestion.objects.filter(image=OuterRef("pk")))).count(),
        "latest": latest.order_by("-id")[:SHOWN],
    }
    return render(request, "suggestions/precaption.html", context)
