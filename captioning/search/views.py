"""The map, on which similar images lie close together."""

import numpy as np
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from captioning.search.jobs import MAP, start_map
from datasets.core.attributes import attribute_names, images_by_value
from datasets.core.permissions import current_user, dataset_page
from datasets.core.views import form_page
from datasets.filtering.map_layout import SIDE, load_clusters, load_points
from datasets.models import Dataset, Role, Split
from worker.db.id_lists import fetch_ids

COLOURS = 6


@dataset_page(Role.REVIEWER)
@form_page
def map_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    user = current_user(request)
    if request.method == "POST":
        start_map(dataset=dataset, user=user)
        return redirect(request.path)
    points = load_points(dataset)
    colour = request.GET.get("colour", "split")
    colours = {"split": "split", "captions": "captions"}
    colours |= {f"metadata:{name}": name for name in attribute_names(dataset)}
    series = []
    missing = 0
    for name, ids in _groups(dataset, colour if colour in colours else "split"):
        own = points[np.isin(points["id"], ids)]
        missing += len(ids) - len(own)
        if len(own):
            series.append({"name": name, **{column: own[column].tolist() for column in ("id", "x", "y")}})
    job = MAP.latest(dataset)
    context = {
        "dataset": dataset,
        "map": {"side": SIDE, "series": series, "clusters": load_clusters(dataset)},
        "missing": missing,
        "colour": colour,
        "colours": colours,
        "job": job,
        "is_own_job": job and (user.is_admin or job.created_by_id == user.pk),
    }
    return render(request, "search/map.html", context)


def _groups(dataset: Dataset, colour: str) -> list[tuple[str, np.ndarray]]:
    """Return the name and the image ids of each colour on the map."""
    included = dataset.images.filter(excluded=False)
    if colour == "split":
        return [(split, fetch_ids(included.filter(split=split))) for split in Split.values]
    if colour == "captions":
        captioned = included.filter(caption_count__gt=0)
        others = included.filter(caption_count=0)
        return [("captioned", fetch_ids(captioned)), ("no captions", fetch_ids(others))]
    by_value = images_by_value(dataset, colour.partition(":")[2])
    left = fetch_ids(included)
    groups = []
    for value in sorted(by_value, key=lambda value: -len(by_value[value]))[: COLOURS - 1]:
        groups.append((value, np.intersect1d(left, by_value[value])))
        left = np.setdiff1d(left, by_value[value])
    return [*groups, ("the rest", left)]
