"""PaliGemma's records for detection, whose `suffix` lists boxes as location tokens."""

import re
from collections.abc import Iterator

from datasets.formats import values
from datasets.formats.json_items import Item
from datasets.formats.json_records import json_objects, record_entries
from datasets.formats.records import Box, Entry, Head, ReadContext, ReadError
from datasets.formats.values import as_text

_OBJECT = re.compile(r"<loc(\d{4})>" * 4 + r"(?:<seg\d+>)*\s*([^;<]+)")
_STEPS = 1024


def matches(head: Head) -> bool:
    return bool(re.search(r'"suffix"\s*:\s*" ?<loc', head.text)) and not head.path.endswith((".md", ".txt"))


def read(context: ReadContext) -> Iterator[Entry]:
    others = []
    for record, line in json_objects(context, ["suffix"]):
        name = as_text(record.get("image"))
        if not (name and as_text(record.get("prefix")).startswith(("detect", "segment"))):
            others.append(Item(None, record, line, True))
            continue
        try:
            yield _entry(name, line, record.get("suffix"))
        except ReadError as error:
            context.report(line, str(error))
    try:
        yield from record_entries(context, iter(others))
    except ReadError as error:
        context.report(error.line, str(error))


def _entry(name: str, line: int, suffix: object) -> Entry:
    if suffix == "":
        return Entry(name, line, is_background=True)
    return Entry(name, line, labels=tuple(map(_box, as_text(suffix).split(";"))))


def _box(text: str) -> Box:
    if not (found := _OBJECT.fullmatch(text.strip())):
        raise ReadError(f"An object should be four <loc> tokens and a class, not {values.excerpt(text)}.")
    top, left, bottom, right = (int(step) / _STEPS for step in found.groups()[:4])
    return values.box(found[5], [left, top, right, bottom], relative=True)
