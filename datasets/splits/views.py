from datetime import timedelta

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone

from datasets.core.permissions import current_user, dataset_page
from datasets.core.views import post_data, refusal_on
from datasets.models import Dataset, Role, Split
from datasets.splits.forms import SplitForm
from datasets.splits.jobs import SPLIT
from datasets.splits.options import SplitOptions
from datasets.splits.services import class_counts, split_counts, split_dataset

MAX_IMAGES_AT_ONCE = 100
RESULT_SHOWN_FOR = timedelta(days=1)


@dataset_page(Role.ADMIN)
def splits_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    counts = split_counts(dataset)
    total = sum(counts.values())
    unassigned = counts.get(Split.UNASSIGNED, 0)
    initial = {"only_unassigned": 0 < unassigned < total}
    form = SplitForm(dataset, post_data(request), initial=initial)
    if form.is_valid():
        with refusal_on(form):
            _split(request, dataset, form.options(), total)
            return redirect("splits", dataset.slug)
    context = {
        "form": form,
        "total": total,
        "job": SPLIT.of(dataset).filter(created_at__gt=timezone.now() - RESULT_SHOWN_FOR).first(),
        "has_splits": unassigned < total,
        "counts": counts,
        "classes": class_counts(dataset, list(counts)),
    }
    return render(request, "splits/splits.html", context)


def _split(request: HttpRequest, dataset: Dataset, options: SplitOptions, images: int) -> None:
    user = current_user(request)
    if images > MAX_IMAGES_AT_ONCE:
        link = reverse("splits", args=[dataset.slug])
        SPLIT.start(options, dataset=dataset, title=f"Split {dataset.name}", user=user, link=link, once=True)
        return
    result = split_dataset(dataset=dataset, options=options, user=user)
    outcome = (
        "The images are split. The Activity page can undo it." if result.moved else "No image had to move."
    )
    messages.success(request, " ".join([outcome, *result.notes]))
