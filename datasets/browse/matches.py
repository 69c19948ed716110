"""Finds the images for a page of the grid, in a time that does not grow with the dataset."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from django.db.models import QuerySet

from datasets.browse.filters import filtered_ids, filtered_images, valid_filters
from datasets.curation.text_index import first_images_with_text
from datasets.models import Dataset
from worker.db.id_lists import id_list

MAX_IMAGES_READ_WHOLE = 20_000
LOOKAHEAD = 2000
SORTS = {
    "newest": ("Newest first", ["-id"]),
    "name": ("By name", ["name"]),
    "fewest": ("Fewest captions", ["caption_count", "id"]),
    "most": ("Most captions", ["-caption_count", "-id"]),
}


class Matches(NamedTuple):
    ids: list[int]  # in the grid's order
    is_whole: bool


def first_matches(dataset: Dataset, query: Mapping[str, Any], wanted: int) -> Matches:
    """Return the ids of all matching images or, in a large dataset, of the first `wanted` or more."""
    in_order = dataset.images.order_by("id").values_list("id", flat=True)
    if not dataset.images.order_by().values("dataset")[MAX_IMAGES_READ_WHOLE:][:1]:
        return Matches(filtered_ids(dataset, query), True)
    filters, limit = valid_filters(dataset, query), max(2 * wanted, LOOKAHEAD)
    text = filters.form.cleaned_data.pop("q", "")
    images, related = filters.in_pieces(dataset.images.all())
    # One filter's own index proposes images in order, and the other filters check them. Left to itself,
    # the database may read a million images before it comes to the first match.
    if text:
        proposed, is_all = first_images_with_text(text, in_order[0], wanted, limit)
    elif related:
        rows = related[0].filter(image_id__gte=in_order[0]).order_by("image_id")
        proposed = list(rows.values_list("image_id", flat=True).distinct()[:limit])
        is_all, related = len(proposed) < limit, related[1:]
    else:
        return _first(images.order_by("id"), limit)
    images = images.filter(id__in=id_list(proposed))
    for rows in related:
        images = images.filter(id__in=rows.filter(image_id__in=id_list(proposed)).values("image_id"))
    found = sorted(images.values_list("id", flat=True))
    if is_all or len(found) >= wanted:
        return Matches(found, is_all)
    return Matches(filtered_ids(dataset, query), True)


def sorted_matches(dataset: Dataset, query: Mapping[str, Any], sort: str, wanted: int | None) -> Matches:
    """Return the matching ids in one of the `SORTS`: all of them, or the first `wanted` or more."""
    images = filtered_images(dataset, query).order_by(*SORTS[sort][1])
    if wanted is None:
        return Matches(list(images.values_list("id", flat=True)), True)
    return _first(images, max(2 * wanted, MAX_IMAGES_READ_WHOLE))


def _first(images: QuerySet, limit: int) -> Matches:
    ids = list(images.values_list("id", flat=True)[:limit])
    return Matches(ids, len(ids) < limit)
