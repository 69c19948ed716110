from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from datasets.core.permissions import dataset_page
from datasets.core.views import post_data, refusal_on
from datasets.models import Dataset, Role, Split
from datasets.splits.forms import SplitForm
from datasets.splits.services import class_counts, split_counts, split_dataset


@dataset_page(Role.ADMIN)
def splits_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    counts = split_counts(dataset)
    total = sum(counts.values())
    unassigned = counts.get(Split.UNASSIGNED, 0)
    initial = {"only_unassigned": 0 < unassigned < total}
    form = SplitForm(dataset, post_data(request), initial=initial)
    if form.is_valid():
        with refusal_on(form):
            notes = split_dataset(dataset=dataset, options=form.options()).notes
            messages.success(request, " ".join(["The images are split.", *notes]))
            return redirect("splits", dataset.slug)
    context = {
        "form": form,
        "total": total,
        "has_splits": unassigned < total,
        "counts": counts,
        "classes": class_counts(dataset, list(counts)),
    }
    return render(request, "splits/splits.html", context)
