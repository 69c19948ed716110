from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from datasets.browse.forms import NewDatasetForm, SettingsForm
from datasets.browse.selectors import progress_by_split, total_progress
from datasets.core.deletion import start_deletion
from datasets.core.permissions import admin_page, current_user, dataset_page, require_role, visible_datasets
from datasets.core.services import change_settings, create_dataset
from datasets.core.views import post_data
from datasets.demo.jobs import start_demo
from datasets.models import Dataset, Role
from moco_common.errors import MocoError
from worker.models import Job
from worker.services import visible_jobs


def home(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    if request.method == "POST":
        require_role(user, Role.ADMIN)
    form = NewDatasetForm(post_data(request))
    if form.is_valid():
        return redirect("import", create_dataset(name=form.cleaned_data["name"]).slug)
    cards = [
        {
            "dataset": dataset,
            "total": total_progress(progress_by_split(dataset)),
            "images": [] if dataset.blur_images else dataset.images.filter(excluded=False).order_by("id")[:3],
        }
        for dataset in visible_datasets(user)
    ]
    return render(request, "browse/home.html", {"cards": cards, "form": form})


@admin_page
@require_POST
def demo(request: HttpRequest) -> HttpResponse:
    return redirect(start_demo(user=current_user(request)))


@dataset_page()
@require_safe
def overview(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    splits = progress_by_split(dataset)
    jobs = visible_jobs(request.user).filter(scope=dataset.slug, status__in=Job.ACTIVE)
    context = {
        "splits": splits,
        "total": total_progress(splits),
        "excluded": dataset.images.filter(excluded=True).count(),
        "images": dataset.images.filter(excluded=False).order_by("id")[:10],
        "jobs": jobs.exclude(queue="interactive"),
    }
    return render(request, "browse/overview.html", context)


@dataset_page(Role.ADMIN)
def settings(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    form = SettingsForm(post_data(request), instance=Dataset.objects.get(pk=dataset.pk))
    if form.is_valid():
        try:
            change_settings(dataset=dataset, **form.cleaned_data)
            messages.success(request, "The settings are saved.")
            return redirect("dataset-settings", dataset.slug)
        except MocoError as error:
            form.add_error("min_words", str(error))
    return render(request, "browse/settings.html", {"form": form})


@dataset_page(Role.ADMIN)
@require_POST
def delete(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    confirmation = request.POST.get("confirmation", "")
    return redirect(start_deletion(dataset=dataset, confirmation=confirmation, user=current_user(request)))
