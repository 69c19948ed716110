"""A model's captions as a COCO results file."""

from collections.abc import Iterable

from datasets.exporting.ids import exported_ids
from datasets.formats.coco import results_file
from datasets.models import Dataset


def coco_results(dataset: Dataset, captions: Iterable[tuple[int, str]]) -> bytes:
    """Return a COCO results file for (image primary key, caption) pairs, leaving out purged images."""
    ids = exported_ids(dataset.images.values_list("id", "external_id"))
    return results_file((ids[pk], text) for pk, text in captions if pk in ids)
