"""A model's captions as a COCO results file."""

from collections.abc import Iterable

from datasets.exporting.ids import exported_ids
from datasets.formats.coco import results_file
from datasets.models import Dataset


def coco_results(dataset: Dataset, captions: Iterable[tuple[int, str]]) -> bytes:
    """From (image primary key, caption) pairs, with the COCO export's ids. Purged images are left out."""
    ids = exported_ids(dataset.images.values_list("id", "external_id"))
    return results_file((ids[pk], text) for pk, text in captions if pk in ids)
