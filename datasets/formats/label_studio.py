"""Label Studio's JSON export: text areas become captions, predictions suggestions, and the rest labels."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any, cast
from urllib.parse import unquote

from datasets.formats import values
from datasets.formats.columns import as_list, is_remark, known_roles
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
    sizes = (
        values.stated_size(result.get("original_width"), result.get("original_height")) for result in done
    )
    return Entry(
        name,
        line,
        split=values.read_split(context, data.get("split"), line),
        captions=Texts.of(_texts(context, done, name, line)),
        suggestions=tuple(text.text for text in predicted),
        labels=tuple(box for result in done for box in _boxes(context, result)),
        size=next(filter(None, sizes), None),
    )


def file_name(context: ReadContext, address: str) -> str:
    """Return the file name in a Label Studio address, without the random prefix that an upload gets."""
    if found := _UPLOADED.search(address):
        stored, original = (as_text(unquote(name)) for name in found.groups())
        if values.without_suffix(stored).casefold() in context.image_stems:
            return stored
        stem = values.without_suffix(original)
        if stem.casefold() not in context.image_stems:
            # An upload loses its spaces and brackets.
            context.upload_stems = context.upload_stems or _by_upload_name(context.image_stems)
            if len(real := context.upload_stems.get(stem.casefold(), [])) == 1:
                return real[0] + original.removeprefix(stem)
        return original
    if found := _LOCAL.search(address):
        return "/" + as_text(unquote(found[1]))
    return address.split("?")[0] if "://" in address else address


def _by_upload_name(stems: Collection[str]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for stem in stems:
        found[re.sub(r"[^-\w.]", "", stem.strip().replace(" ", "_"))].append(stem)
    return found


def _results(annotations: Any) -> list[dict[str, Any]]:
    return [
        result
        for annotation in as_list(annotations)
        if isinstance(annotation, dict) and not annotation.get("was_cancelled")
        for result in as_list(annotation.get("result"))
        if isinstance(result, dict) and isinstance(result.get("value"), dict)
    ]


def _texts(context: ReadContext, results: list[dict[str, Any]], name: str, line: int) -> tuple[Text, ...]:
    """Return the captions: the text of the area that is named for them, or else of the only one."""
    areas: dict[str, list[object]] = defaultdict(list)
    for result in results:
        if "text" in result["value"] and result["value"].keys() & {"x", "points"}:
            context.report_once("Not taken: text on a region, which describes a part of an image.")
        elif "text" in result["value"]:
            areas[as_text(result.get("from_name"))] += as_list(result["value"]["text"])
    names = list(areas)
    chosen = context.columns.get("caption")
    context.headers = list(dict.fromkeys([*context.headers, *filter(None, names)]))
    likely = [area for area in names if not is_remark(area)]
    named = [likely[at] for at in known_roles(likely).get("caption", [])]
    taken = [area for area in names if area in chosen] if chosen else named or likely[: len(likely) == 1]
    for area in names:
        if area not in taken:
            advice = "Choose it in the preview, or with --column caption=NAME, if it holds captions."
            context.report_once(f"Not taken: the text area {excerpt(area)}. {advice}")
    context.roles["caption"] = list(dict.fromkeys([*context.roles.get("caption", []), *taken]))
    return tuple(
        text
        for area in taken
        for value in areas[area]
        for text in values.caption(context, value, image=name, line=line)
    )


def _boxes(context: ReadContext, result: dict[str, Any]) -> Iterator[Box]:
    value = result["value"]
    lists = [own for key, own in value.items() if key.endswith("labels") or key in ("choices", "taxonomy")]
    if not (lists or value.keys() & {"text", "x", "points"}):
        context.report_once(f"Not taken: results of the type {excerpt(result.get('type'))}.")
    # A taxonomy gives the path to its class.
    names = [
        as_text(label[-1] if label and isinstance(label, list) else label)
        for own in lists
        for label in as_list(own)
    ]
    for name in filter(None, names):
        if "points" in value:
            corners = values.box_around(name, cast(list, as_list(value["points"]))).corners
        elif "x" in value:
            corners = _rectangle(name, result)
        else:
            corners = None
        yield Box(name, corners and tuple(corner / 100 for corner in corners), relative=bool(corners))


def _rectangle(name: str, result: dict[str, Any]) -> tuple[float, ...] | None:
    """Return the upright box, in percent, around a rectangle, an ellipse or a point."""
    value = result["value"]
    sizes = ("radiusX", "radiusY") if "radiusX" in value else ("width", "height") if "height" in value else ()
    numbers = [parse_number(value.get(key)) for key in ("x", "y", *sizes)]
    if None in numbers:
        raise ReadError(f"The box of {excerpt(name)} needs plain numbers, not {excerpt(value)}.")
    x, y, width, height = cast(list[float], [*numbers, 0, 0][:4])
    corners = (
        [x - width, y - height, x + width, y + height]
        if "radiusX" in value
        else [x, y, x + width, y + height]
    )
    # It turns about its first corner, or an ellipse about its centre, and in pixels rather than in percent.
    across, down = (parse_number(result.get(f"original_{key}")) or 1 for key in ("width", "height"))
    pixels = [corner * scale for corner, scale in zip(corners, [across, down] * 2, strict=True)]
    turned = values.turned_corners(pixels, parse_number(value.get("rotation")) or 0, (x * across, y * down))
    return values.box_around(name, [(left / across, top / down) for left, top in turned]).corners
