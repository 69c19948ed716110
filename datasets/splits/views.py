from collections import Counter, defaultdict
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from datasets.core.permissions import dataset_page
from datasets.core.views import form_page, post_data
from datasets.models import Dataset, Label, Role, Split
from datasets.splits.services import SPLITS, split_counts, split_dataset
from moco_common.errors import MocoError

CLASSES_SHOWN = 200


class SplitForm(forms.Form):
    unit = forms.ChoiceField(
        label="Sizes are", choices=[("ratios", "Ratios"), ("counts", "Numbers of images")]
    )
    train = forms.FloatField(min_value=0, initial=80)
    val = forms.FloatField(min_value=0, initial=10)
    test = forms.FloatField(min_value=0, initial=10)
    seed = forms.IntegerField(initial=0)
    only_unassigned = forms.BooleanField(label="Deal out only the unassigned images", required=False)
    keep_folders = forms.BooleanField(
        label="Keep each folder in one split, as for one flight", required=False
    )

    def deal(self, dataset: Dataset) -> list[str]:
        chosen = self.cleaned_data
        sizes = {split: chosen[split] for split in SPLITS}
        if chosen["unit"] == "counts" and not all(size.is_integer() for size in sizes.values()):
            raise MocoError("Numbers of images must be whole.")
        return split_dataset(
            dataset=dataset,
            ratios=sizes if chosen["unit"] == "ratios" else None,
            counts={split: int(size) for split, size in sizes.items()}
            if chosen["unit"] == "counts"
            else None,
            seed=chosen["seed"],
            keep_folders=chosen["keep_folders"],
            only=dataset.images.filter(split=Split.UNASSIGNED) if chosen["only_unassigned"] else None,
        ).notes


@form_page
@dataset_page(Role.ADMIN)
def splits_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    counts = split_counts(dataset)
    total, unassigned = sum(counts.values()), counts.get(Split.UNASSIGNED, 0)
    initial = {"only_unassigned": 0 < unassigned < total}
    form = SplitForm(post_data(request), initial=initial)
    if form.is_valid():
        try:
            notes = form.deal(dataset)
        except MocoError as error:
            form.add_error(None, str(error))
        else:
            messages.success(request, " ".join(["The images are split.", *notes]))
            return redirect("splits", dataset.slug)
    context = {
        "dataset": dataset,
        "form": form,
        "total": total,
        "has_splits": unassigned < total,
        "counts": counts,
        "classes": _classes(dataset, list(counts)),
    }
    return render(request, "splits/splits.html", context)


def _classes(dataset: Dataset, splits: list[str]) -> list[tuple[str, list[Any]]]:
    labels = Label.objects.filter(image__dataset=dataset, image__excluded=False).order_by()
    found: dict[str, Counter[str]] = defaultdict(Counter)
    for name, split, images in labels.values_list("name", "image__split").annotate(
        Count("image", distinct=True)
    ):
        found[name][split] = images
    top = sorted(found, key=lambda name: (-found[name].total(), name))[:CLASSES_SHOWN]
    return [(name, [found[name][split] for split in splits]) for name in top]
