"""Queries for images' tags and named values."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from datasets.models import Attribute, Dataset


def attribute_names(dataset: Dataset) -> list[str]:
    """Return the names that the dataset's images can be grouped by."""
    names = Attribute.objects.filter(image__dataset=dataset).exclude(name=Attribute.CLIP_SECONDS)
    return sorted(names.values_list("name", flat=True).distinct())


def images_by_value(dataset: Dataset, name: str) -> dict[str, list[int]]:
    """Map each value of one attribute to the ids of the included images that have it."""
    rows = Attribute.objects.filter(image__dataset=dataset, image__excluded=False, name=name)
    found = defaultdict(list)
    for value, image_id in rows.order_by("image_id").values_list("value", "image_id"):
        found[value].append(image_id)
    return dict(found)


def as_fields(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """Return one image's (name, value) pairs as snapshots and exports hold them, with a list of `tags`."""
    fields: dict[str, Any] = {}
    for name, value in sorted(pairs):
        if name == Attribute.TAG:
            fields.setdefault("tags", []).append(value)
        else:
            fields[name] = value
    return fields


def as_pairs(fields: dict[str, Any]) -> list[tuple[str, str]]:
    """Undo `as_fields`."""
    tags = [(Attribute.TAG, tag) for tag in fields.get("tags", ())]
    return [*tags, *((name, value) for name, value in fields.items() if name != "tags")]
