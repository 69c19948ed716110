"""Merges what several files state about one image."""

import json
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

from datasets.core.captions import dedupe_key
from datasets.core.suggestions import MAX_SUGGESTIONS
from datasets.exports.ids import OWN_IDS_FROM
from datasets.formats.records import Box, Entry
from datasets.formats.scanner import AnnotationFile
from datasets.imports.fields import label_key
from datasets.imports.plan import SourcedEntry
from datasets.models import Image

Item = TypeVar("Item")


def class_name(name: str) -> str:
    return " ".join(name.split())  # A no-break space or a tab would make a second class.


def stated_labels(entries: list[SourcedEntry]) -> list[list[Any]]:
    """Return the labels that the files give an image, in the form of `read_labels`."""
    boxed = {box.name for _, entry in entries for box in entry.labels if box.corners}

    def row(box: Box) -> list[Any]:
        label = [class_name(box.name), *(box.corners or [None] * 4)]
        return [*label, True] if box.is_crowd else label

    def rows(entry: Entry) -> list[list[Any]]:
        # A class adds nothing to another file's box of that class.
        boxed_elsewhere = boxed - {box.name for box in entry.labels if box.corners}
        return [row(box) for box in entry.labels if box.name not in boxed_elsewhere]

    return list(once_across_files(entries, rows, label_key))


def stated_suggestions(entries: list[SourcedEntry]) -> list[str]:
    texts = {dedupe_key(text): text for _, entry in entries for text in entry.suggestions}
    return list(texts.values())[:MAX_SUGGESTIONS]


def stated_ids(image: Image, entries: list[SourcedEntry]) -> list[str]:
    own_id = image.pk and str(OWN_IDS_FROM + image.pk)  # from our export, coming back
    return [entry.id for _, entry in entries if entry.id and entry.name and entry.id != own_id]


def stated_metadata(entries: list[SourcedEntry]) -> dict[str, Any]:
    """Return what exports carry through. Of two values for a name, the first counts."""
    metadata: dict[str, Any] = {}
    for _, entry in entries:
        if entry.metadata:
            metadata = json.loads(entry.metadata) | metadata
        if entry.is_background:
            metadata[Image.BACKGROUND] = True
    metadata.pop("attributes", None)
    return metadata


def stated_attributes(entries: list[SourcedEntry]) -> list[list[str]]:
    carried = (json.loads(entry.metadata) for _, entry in entries if '"attributes"' in entry.metadata)
    return [pair for metadata in carried for pair in metadata.get("attributes", ())]


def once_across_files(
    entries: list[SourcedEntry],
    items_of: Callable[[Entry], Iterable[Item]],
    key_of: Callable[[Item], Hashable],
) -> Iterable[Item]:
    """What one file repeats is kept as often as it stands there. What two files both say is kept once."""
    said = [(listing, items) for listing, entry in entries if (items := items_of(entry))]
    if len(said) <= 1:
        return said[0][1] if said else ()
    seen: Counter[tuple[AnnotationFile, Hashable]] = Counter()
    kept: dict[tuple[Hashable, int], Item] = {}
    for listing, items in said:
        for item in items:
            key = key_of(item)
            seen[listing, key] += 1
            kept.setdefault((key, seen[listing, key]), item)
    return kept.values()
