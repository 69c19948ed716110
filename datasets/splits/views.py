from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from datasets.core.permissions import dataset_page
from datasets.core.views import form_page, post_data
from datasets.models import Dataset, Role, Split
from datasets.splits.forms import SplitForm
from datasets.splits.selectors import class_counts
from datasets.splits.services import SPLITS, split_counts, split_dataset
from moco_common.errors import MocoError


@form_page
@dataset_page(Role.ADMIN)
def splits_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    counts = split_counts(dataset)
    total, unassigned = sum(counts.values()), counts.get(Split.UNASSIGNED, 0)
    initial = {"only_unassigned": 0 < unassigned < total}
    form = SplitForm(post_data(request), initial=initial)
    if form.is_valid():
        chosen = form.cleaned_data
        unit = chosen.pop("unit")  # "ratios" or "counts"
        chosen[unit] = {split: chosen.pop(split) for split in SPLITS}
        try:
            notes = split_dataset(dataset=dataset, **chosen).notes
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
        "classes": class_counts(dataset, list(counts)),
    }
    return render(request, "splits/splits.html", context)
