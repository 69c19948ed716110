"""Queries for a dataset's labels."""

from collections import defaultdict
from collections.abc import Iterable

from datasets.models import Label


def class_names_by_image(image_ids: Iterable[int]) -> dict[int, list[str]]:
    """A name for each box. A class with no box counts only if the image has no box of that class."""
    boxed, bare = defaultdict(list), defaultdict(set)
    for image_id, name, xmin in Label.objects.filter(image_id__in=image_ids).values_list(
        "image_id", "name", "xmin"
    ):
        if xmin is None:
            bare[image_id].add(name)
        else:
            boxed[image_id].append(name)
    return {pk: boxed[pk] + sorted(bare[pk] - set(boxed[pk])) for pk in sorted({*boxed, *bare})}
