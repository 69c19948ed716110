"""Finds the images for a page of the grid or the API, in a time that does not grow with the dataset."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from django.db.models import QuerySet

from datasets.filtering.filters import ImageFilter, filtered_ids, filtered_images, valid_filters
from datasets.filtering.text_index import first_images_with_text
from datasets.models import Dataset, Image
from worker.db.id_lists import id_list
from worker.db.prepared import Prepared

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


@Prepared
def _first_image(dataset: int) -> QuerySet[Image]:
    return Image.objects.filter(dataset=dataset).order_by("id").only("id")[:1]


def first_image_id(dataset: Dataset) -> int:
    image = _first_image.first(dataset=dataset.pk)
    return image.pk if image else 0


def first_matches(dataset: Dataset, query: Mapping[str, Any], wanted: int) -> Matches:
    """Return the ids of all matching images or, in a large dataset, of the first `wanted` or more."""
    if dataset.images.order_by().values("dataset")[MAX_IMAGES_READ_WHOLE:][:1]:
        limit = max(2 * wanted, LOOKAHEAD)
        images, is_all = next_matches(valid_filters(dataset, query), first_image_id(dataset), wanted, limit)
        found = _first(images.order_by("id"), limit)
        if is_all or len(found.ids) >= wanted:
            return Matches(found.ids, is_all and found.is_whole)
    return Matches(filtered_ids(dataset, query), True)


def next_matches(filters: ImageFilter, start: int, wanted: int, limit: int) -> tuple[QuerySet[Image], bool]:
    """Return the first matches from the id `start` up, and whether there are no more. They may be too few.

    One filter's own index proposes between `wanted` and `limit` images in order, and the other filters check
    them. Left to itself, the database may read a million images before it comes to the first match.
    """
    images, related, text = filters.in_pieces()
    if text:
        proposed, is_all = first_images_with_text(text, start, wanted, limit)
    elif related:
        rows = related[0].filter(image_id__gte=start).order_by("image_id")
        proposed = list(rows.values_list("image_id", flat=True).distinct()[:limit])
        is_all = len(proposed) < limit
        related = related[1:]
    else:
        return images, True
    images = images.filter(id__in=id_list(proposed))
    for rows in related:
        images = images.filter(id__in=rows.filter(image_id__in=id_list(proposed)).values("image_id"))
    return images, is_all


def sorted_matches(dataset: Dataset, query: Mapping[str, Any], sort: str, wanted: int | None) -> Matches:
    """Return the matching ids in one of the `SORTS`: all of them, or the first `wanted` or more."""
    images = filtered_images(dataset, query).order_by(*SORTS[sort][1])
    if wanted is None:
        return Matches(list(images.values_list("id", flat=True)), True)
    return _first(images, max(2 * wanted, MAX_IMAGES_READ_WHOLE))


def _first(images: QuerySet, limit: int) -> Matches:
    ids = list(images.values_list("id", flat=True)[:limit])
    return Matches(ids, len(ids) < limit)
