from typing import Any
from urllib.parse import urlencode

from django.core.files.storage import default_storage
from django.db.models import Count, Sum
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from datasets.core.permissions import current_user, dataset_page
from datasets.core.redactions import all_hidden_regions, regions_digest
from datasets.core.views import post_data, refusal_on
from datasets.exports.forms import ExportForm
from datasets.exports.jobs import (
    DOWNLOADS_KEPT,
    download_name,
    downloads,
    has_outdated_regions,
    start_export,
    zip_response,
)
from datasets.exports.removals import removal_lines
from datasets.exports.writers import LAYOUTS
from datasets.models import Dataset, Role, Split
from worker.models import Job


@dataset_page(Role.ADMIN)
def export_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    initial = {
        "splits": Split.values,
        "snapshot": request.GET.get("snapshot"),
        "release": request.GET.get("release"),
    }
    form = ExportForm(dataset, post_data(request), initial=initial)
    if form.is_valid():
        with refusal_on(form):
            params = form.options()
            start_export(dataset=dataset, params=params, user=current_user(request))
            # The release stays chosen, so that its next format does not leave without a version.
            return redirect(
                f"{request.path}?{urlencode({'release': params.release})}" if params.release else request.path
            )
    captioned = dataset.images.filter(excluded=False, caption_count__gt=0).order_by().values("split")
    counts = {row["split"]: row for row in captioned.annotate(images=Count("id"), texts=Sum("caption_count"))}
    jobs = downloads(dataset).defer("log")[:DOWNLOADS_KEPT]
    digest = regions_digest(all_hidden_regions(dataset))
    context = {
        "form": form,
        "layouts": LAYOUTS,
        "splits": [counts.get(split, {"split": split, "images": 0, "texts": 0}) for split in Split.values],
        "exports": [_download_row(dataset, job, digest) for job in jobs],
    }
    return render(request, "exports/export.html", context)


def _download_row(dataset: Dataset, job: Job, digest: str) -> dict[str, Any]:
    if job.status != Job.Status.DONE:
        return {"job": job}
    obstacle = ""
    if not default_storage.exists(download_name(dataset, job.pk)):
        obstacle = "no longer kept"
    elif has_outdated_regions(job, digest):
        obstacle = "hidden regions have changed"
    return {"job": job, "obstacle": obstacle, "removals": removal_lines(job.result.get("removed", {}))}


@require_safe
@dataset_page(Role.ADMIN)
def download(request: HttpRequest, dataset: Dataset, job_id: int) -> FileResponse:
    return zip_response(dataset, job_id)
