"""What a dataset already holds about the images of an import."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from functools import cached_property
from typing import Any

from datasets.edits.image_lists import read_labels
from datasets.imports.fields import (
    corrected_labels,
)
from datasets.labels.selectors import label_changes
from datasets.models import (
    Caption,
    Revision,
    Suggestion,
)
from worker.db.id_lists import id_list


class Stored:
    """What a batch's images have already. Each kind is fetched only if the import has any of it."""

    def __init__(self, image_ids: list[int]) -> None:
        self._ids = image_ids
        self._image_ids = id_list(image_ids)

    @cached_property
    def captions(self) -> dict[int, list[list[str]]]:
        """Map each image id to the texts that each of its captions has had, oldest first."""
        rows = Caption.objects.filter(image_id__in=self._image_ids)
        captions = list(rows.values_list("image_id", "id", "version", "text"))
        revisions = Revision.objects.filter(caption__in=[pk for _, pk, version, _ in captions if version > 1])
        earlier = defaultdict(list)
        found = defaultdict(list)
        for pk, text in revisions.order_by("version").values_list("caption_id", "text"):
            earlier[pk].append(spaced(text))
        for image_id, pk, _, text in captions:
            found[image_id].append([*earlier.get(pk, ()), spaced(text)])
        return found

    @cached_property
    def labels(self) -> dict[int, list[list[Any]]]:
        return read_labels(self._ids)

    @cached_property
    def former_labels(self) -> dict[int, Counter[Hashable]]:
        """Map each image id to the labels that it had before they were corrected."""
        found: dict[int, Counter[Hashable]] = defaultdict(Counter)
        changes = label_changes(self._ids).filter(undone=False)
        for image_id, before, after in changes.values_list("image_id", "before", "after"):
            found[image_id] |= corrected_labels(before["labels"], after["labels"])
        return found

    @cached_property
    def suggestions(self) -> dict[int, dict[str, str]]:
        """Map each image id to its suggestions' texts, and those to their models."""
        found: dict[int, dict[str, str]] = defaultdict(dict)
        rows = Suggestion.objects.filter(image_id__in=self._image_ids)
        for image_id, text, model in rows.values_list("image_id", "text", "model"):
            found[image_id][text] = model
        return found


def spaced(text: str) -> str:
    return " ".join(text.split())
