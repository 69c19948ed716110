"""Queries for a dataset's labels."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from django.db.models import Count, Min, QuerySet

from datasets.labels.wording import Wording
from datasets.models import Change, Dataset, Label
from moco_common.english import class_key
from worker.db.id_lists import id_list


def class_names_by_image(image_ids: Iterable[int]) -> dict[int, list[str]]:
    """Map each image id to a class name for each box, plus its classes that have no box."""
    boxed = defaultdict(list)
    bare = defaultdict(set)
    for image_id, name, xmin in Label.objects.filter(image_id__in=id_list(image_ids)).values_list(
        "image_id", "name", "xmin"
    ):
        if xmin is None:
            bare[image_id].add(name)
        else:
            boxed[image_id].append(name)
    return {pk: boxed[pk] + sorted(bare[pk] - set(boxed[pk])) for pk in sorted({*boxed, *bare})}


def class_rows(dataset: Dataset, wording: Wording) -> list[dict[str, Any]]:
    """Return a row of the Labels page for each class, with all of its spellings together."""
    used = Label.objects.filter(image__dataset=dataset).order_by().values_list("name")
    rows: dict[str, dict[str, Any]] = {}
    for name, images in sorted(used.annotate(Count("image", distinct=True))):
        key = class_key(name)
        source = (
            "edited" if key in wording.edited else "model-written" if wording.is_known(name) else "as written"
        )
        row = rows.setdefault(
            key, {"spellings": [], "images": 0, "words": wording.name_of(name), "source": source}
        )
        row["spellings"].append(name)
        row["images"] += images
    return [rows[key] for key in sorted(rows)]


def example_captions(dataset: Dataset, wording: Wording) -> list[dict[str, Any]]:
    """Return a few varied images with the captions that the wording gives them."""
    labels = Label.objects.filter(image__dataset=dataset).order_by()
    varied = labels.values("image").annotate(classes=Count("name", distinct=True), boxes=Count("id"))
    ids = [
        *labels.values("name")
        .annotate(first=Min("image"))
        .order_by("name")
        .values_list("first", flat=True)[:2],
        *varied.filter(classes=2).order_by("image").values_list("image", flat=True)[:1],
        *varied.filter(classes=1, boxes__gt=1).order_by("image").values_list("image", flat=True)[:1],
    ]
    names = class_names_by_image(ids)
    images = dataset.images.filter(pk__in=ids).order_by("id")
    return [{"image": image, "caption": wording.caption(names[image.pk])} for image in images]


def known_classes(dataset: Dataset) -> list[str]:
    return sorted(
        Label.objects.filter(image__dataset=dataset).values_list("name", flat=True).distinct()[:2000]
    )


def label_changes(image_ids: Iterable[int]) -> QuerySet[Change]:
    """Return the recorded edits of these images' labels, newest first."""
    changes = Change.objects.filter(image__in=id_list(image_ids), caption=None, before__has_key="labels")
    return changes.order_by("-id")
