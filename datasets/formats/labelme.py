"""LabelMe: a JSON file of shapes for each image. Each shape gives the box around it."""

import math
from collections.abc import Iterator
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

from datasets.formats import values
from datasets.formats.columns import as_list
from datasets.formats.json_items import json_items
from datasets.formats.matching import parse_name
from datasets.formats.records import Box, Entry, Head, ReadContext, ReadError, Texts
from datasets.formats.values import as_text, excerpt


def matches(head: Head) -> bool:
    return head.has_keys("shapes", "imagePath|imageData|shape_type")


def read(context: ReadContext) -> Iterator[Entry]:
    entry = Entry(PurePosixPath(context.file.path).stem, 1)
    sides = {}
    for key, value, line, _ in json_items(context):
        if key == "shapes":
            try:
                entry.labels += (_box(context, value),)
            except ReadError as error:
                context.report(line, str(error))
        elif key == "imagePath" and parse_name(entry.name).stem not in context.image_stems:
            # The file's own name comes first, because renaming a pair of files leaves `imagePath` behind.
            if parse_name(as_text(value)).stem in context.image_stems:
                entry.name = PureWindowsPath(as_text(value)).name
        elif key in ("imageWidth", "imageHeight"):
            sides[key] = value
        elif key == "flags" and isinstance(value, dict):
            entry.labels += tuple(Box(as_text(name)) for name, is_set in value.items() if is_set is True)
        elif key in ("caption", "description") and as_text(value):
            entry.captions += Texts.of(values.caption(context, value, image=entry.name, line=line))
    entry.size = values.stated_size(sides.get("imageWidth"), sides.get("imageHeight"))
    yield entry


def _box(context: ReadContext, shape: Any) -> Box:
    if not isinstance(shape, dict) or not (name := as_text(shape.get("label"))):
        raise ReadError(f"The shape {excerpt(shape)} has no “label”.")
    if as_text(shape.get("description")):
        context.report_once("Not taken: the descriptions of shapes, which are about parts of an image.")
    flags = shape.get("flags")
    if shape.get("group_id") is not None or (isinstance(flags, dict) and any(flags.values())):
        context.report_once("Not taken: the flags and groups of shapes.")
    points: list[Any] = as_list(shape.get("points"))
    box = values.box_around(name, points)
    if shape.get("shape_type") == "circle" and len(points) == 2:  # its centre, and a point on it
        (x, y, *_), edge = (values.box_around(name, [point]).corners or () for point in points)
        radius = math.dist((x, y), edge[:2])
        return Box(name, (x - radius, y - radius, x + radius, y + radius))
    return box
