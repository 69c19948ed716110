"""The map, on which similar images lie close together."""

import numpy as np
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from datasets.core.permissions import current_user, dataset_page
from datasets.core.views import form_page
from datasets.curation.services.map_layout import SIDE, load_points
from datasets.models import Dataset, Role, Split
from worker.db.id_lists import fetch_ids
from worker.models import Job
from worker.services import start_job


@dataset_page(Role.REVIEWER)
@form_page
def map_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    user = current_user(request)
    if request.method == "POST":
        title, params = f"Draw the map of {dataset.name}", {"dataset": dataset.pk}
        start_job(
            kind="map",
            title=title,
            params=params,
            scope=dataset.slug,
            user=user,
            link=request.path,
            once=True,
        )
        return redirect(request.path)
    points, included = load_points(dataset), dataset.images.filter(excluded=False)
    by_captions = request.GET.get("colour") == "captions"
    if by_captions:
        groups = {
            "captioned": included.filter(caption_count__gt=0),
            "no captions": included.filter(caption_count=0),
        }
    else:
        groups = {split: included.filter(split=split) for split in Split.values}
    series, missing = [], 0
    for name, images in groups.items():
        own = points[np.isin(points["id"], ids := fetch_ids(images))]
        missing += len(ids) - len(own)
        if len(own):
            series.append({"name": name, **{column: own[column].tolist() for column in ("id", "x", "y")}})
    job = Job.objects.filter(kind="map", scope=dataset.slug, created_at__gte=dataset.created_at).first()
    context = {
        "dataset": dataset,
        "map": {"side": SIDE, "series": series},
        "missing": missing,
        "by_captions": by_captions,
        "job": job,
        "is_own_job": job and (user.is_admin or job.created_by_id == user.pk),
    }
    return render(request, "search/map.html", context)
