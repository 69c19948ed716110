"""FiftyOne's samples.json: text fields as a table's columns, and classifications and detections as labels."""

from collections.abc import Iterator
from typing import Any

from datasets.formats import values
from datasets.formats.columns import as_list
from datasets.formats.json_items import Item
from datasets.formats.json_records import json_objects, record_entries
from datasets.formats.records import Box, Entry, Head, ReadContext, ReadError
from datasets.formats.values import as_text, parse_split

_OWN_FIELDS = ("tags", "metadata", "created_at", "last_modified_at")
_LISTS = {"Detections": "detections", "Classifications": "classifications"}


def matches(head: Head) -> bool:
    return head.has_keys("samples", "filepath", "_media_type|_id")


def read(context: ReadContext) -> Iterator[Entry]:
    flat = []
    for sample, line in json_objects(context, ["filepath"]):
        fields = {key: value for key, value in sample.items() if key not in _OWN_FIELDS and key[:1] != "_"}
        labelled = {key: own for key, value in fields.items() if (own := _labels_in(value)) is not None}
        splits = [split for tag in as_list(sample.get("tags")) if (split := parse_split(as_text(tag)))]
        entry = Entry(as_text(sample.get("filepath")), line, split=splits[0] if splits else "")
        stated = values.fields_in(sample.get("metadata"))
        entry.size = values.stated_size(stated.get("width"), stated.get("height"))
        for key, own in labelled.items():
            try:
                if any("confidence" in label and label["confidence"] is not None for label in own):
                    context.report_once(
                        f"Not taken: {values.excerpt(key)}, which holds a model's predictions."
                    )
                else:
                    entry.labels += tuple(map(_box, own))
            except ReadError as error:
                context.report(line, str(error))
        if entry.name:
            yield entry
        if len(rest := {key: value for key, value in fields.items() if key not in labelled}) > 1:
            flat.append(Item(entry.split, rest, line, True))
    try:
        yield from record_entries(context, iter(flat))
    except ReadError as error:
        context.report(error.line, str(error))


def _labels_in(field: Any) -> list[dict[str, Any]] | None:
    kind = as_text(field.get("_cls")) if isinstance(field, dict) else ""
    if kind in _LISTS:
        return [label for label in as_list(field.get(_LISTS[kind])) if isinstance(label, dict)]
    return [field] if kind in ("Classification", "Detection") else None


def _box(label: dict[str, Any]) -> Box:
    if not (name := as_text(label.get("label"))):
        raise ReadError("A label has no name.")
    corners = label.get("bounding_box")
    if not (corners and isinstance(corners, list)):
        return Box(name)
    return values.box(name, corners, sized=True, relative=True)._replace(is_crowd=label.get("iscrowd") == 1)
