"""Label Studio's JSON export: text areas become captions, predictions suggestions, and rectangles labels."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from datasets.formats import values
from datasets.formats.columns import as_list
from datasets.formats.json_items import json_items
from datasets.formats.records import Box, Entry, ReadContext, ReadError, Text, Texts, parse_number
from datasets.formats.values import as_text, excerpt, has_image_suffix

_UPLOADED = re.compile(r"/data/upload/(?:\d+/)?((?:[0-9a-f]{8}-)?(.+))")
_LOCAL = re.compile(r"/data/local-files/\?d=(.+)")


def read_label_studio(context: ReadContext) -> Iterator[Entry]:
    for _, task, line, _ in json_items(context):
        try:
            yield _entry(context, task, line)
        except ReadError as error:
            context.report(line, str(error))


def _entry(context: ReadContext, task: Any, line: int) -> Entry:
    data = task.get("data") if isinstance(task, dict) else None
    if not isinstance(data, dict):
        raise ReadError(f"The task {excerpt(task)} has no “data”.")
    names = [name for value in data.values() if has_image_suffix(name := file_name(context, as_text(value)))]
    name = file_name(context, as_text(data.get("image"))) or (names[0] if len(names) == 1 else "")
    if not name:
        raise ReadError(f"The task with the data {excerpt(data)} does not name one image.")
    done = _results(task.get("annotations", task.get("completions")))
    predicted = _texts(context, _results(task.get("predictions")), name, line)
    return Entry(
        name,
        line,
        split=values.read_split(context, data.get("split"), line),
        captions=Texts.of(_texts(context, done, name, line)),
        suggestions=tuple(each.text for each in predicted),
        labels=tuple(box for value in done for box in _boxes(value)),
    )


def file_name(context: ReadContext, address: str) -> str:
    """Return the file name in a Label Studio address, without the random prefix that an upload gets."""
    if found := _UPLOADED.search(address):
        stored, original = (as_text(unquote(name)) for name in found.groups())
        return stored if values.without_suffix(stored).casefold() in context.image_stems else original
    if found := _LOCAL.search(address):
        return "/" + as_text(unquote(found[1]))
    return address.split("?")[0] if "://" in address else address


def _results(annotations: Any) -> list[dict[str, Any]]:
    return [
        result["value"]
        for annotation in as_list(annotations)
        if isinstance(annotation, dict) and not annotation.get("was_cancelled")
        for result in as_list(annotation.get("result"))
        if isinstance(result, dict) and isinstance(result.get("value"), dict)
    ]


def _texts(context: ReadContext, results: list[dict[str, Any]], name: str, line: int) -> tuple[Text, ...]:
    if any("text" in value and "x" in value for value in results):
        context.note("Text on a region describes a part of an image, and was not read.")
    texts = [text for value in results if "x" not in value for text in as_list(value.get("text", []))]
    return tuple(each for text in texts for each in values.caption(context, text, image=name, line=line))


def _boxes(value: dict[str, Any]) -> Iterator[Box]:
    for name in filter(None, map(as_text, as_list(value.get("rectanglelabels")))):
        percents = [parse_number(value.get(key)) for key in ("x", "y", "width", "height")]
        corners = [None if percent is None else percent / 100 for percent in percents]
        yield values.box(name, corners, sized=True, relative=True)
