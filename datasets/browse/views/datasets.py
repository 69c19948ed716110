from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.formats import date_format
from django.views.decorators.http import require_POST, require_safe

from datasets.browse.forms import NewDatasetForm
from datasets.core.counts import COUNT
from datasets.core.navigation import next_step, todos
from datasets.core.permissions import (
    admin_page,
    current_user,
    dataset_page,
    require_role,
    visible_datasets,
    withheld_images,
)
from datasets.core.progress import (
    excluded_count,
    image_counts,
    progress_by_split,
    total_progress,
    written_by,
    written_over_time,
)
from datasets.core.services import create_dataset
from datasets.core.views import chart_of, post_data
from datasets.demo.jobs import start_demo
from datasets.models import Dataset, Role, User
from worker.models import Job, jobs_of
from worker.services import visible_jobs


def home(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    if request.method == "POST":
        require_role(user, Role.ADMIN)
    form = NewDatasetForm(post_data(request))
    if form.is_valid():
        return redirect("import", create_dataset(name=form.cleaned_data["name"]).slug)
    cards = [_summary(dataset, user, images=3) for dataset in visible_datasets(user)]
    context = {"cards": cards, "waiting": [card for card in cards if card["todos"]], "form": form}
    return render(request, "browse/home.html", context)


def _summary(dataset: Dataset, user: User, *, images: int) -> dict[str, Any]:
    """Return what Home and Overview both show of a dataset."""
    splits = progress_by_split(dataset, cached=True)
    shown = dataset.images.filter(excluded=False).exclude(id__in=withheld_images(user, dataset))
    return {
        "dataset": dataset,
        "splits": splits,
        "total": total_progress(splits),
        "todos": todos(dataset, user),
        "step": next_step(dataset, user, splits),
        "own": written_by(dataset, user),
        "images": shown.order_by("id")[:images],
    }


@admin_page
@require_POST
def demo(request: HttpRequest) -> HttpResponse:
    return redirect(start_demo(user=current_user(request)))


@dataset_page()
@require_safe
def overview(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    jobs = jobs_of(dataset).filter(status__in=Job.ACTIVE) & visible_jobs(request.user)
    context = {
        **_summary(dataset, current_user(request), images=12),
        "excluded": excluded_count(dataset),
        "counted_at": image_counts.counted_at(dataset),
        "over_time": _chart_over_time(dataset),
        "jobs": jobs.exclude(queue="interactive").exclude(kind__in=[COUNT.name, "fit"]),
    }
    return render(request, "browse/overview.html", context)


def _chart_over_time(dataset: Dataset) -> dict[str, Any] | None:
    if not (days := written_over_time(dataset)):
        return None
    form = "j M Y" if (days[-1][0] - days[0][0]).days > 360 else "j M"
    points = [{"x": date_format(day, form), "y": count} for day, count in days]
    return chart_of("line", "Captions written by the team, in total", "", "captions", points) | {
        "height": 190
    }
