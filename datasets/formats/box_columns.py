"""Finds the columns of a table that give a class's box, and those that say more about it."""

import re
from collections.abc import Sequence

from datasets.formats.cells import numbers_in
from datasets.formats.records import parse_number

CORNERS = ("xmin", "ymin", "xmax", "ymax")
# Earlier patterns win over later ones.
_HEADERS = {
    "xmin": [r"(b?box)?(xmin|minx|x1|left|xtl)", r"(b?box)?x"],
    "ymin": [r"(b?box)?(ymin|miny|y1|top|ytl)", r"(b?box)?y"],
    "xmax": [r"(b?box)?(xmax|maxx|x2|right|xbr)"],
    "ymax": [r"(b?box)?(ymax|maxy|y2|bottom|ybr)"],
    "xcentre": [r"(b?box)?(xc|cx|xcent(er|re)|cent(er|re)x)"],
    "ycentre": [r"(b?box)?(yc|cy|ycent(er|re)|cent(er|re)y)"],
    "box_width": [r"b?boxw(idth)?", r"w", r"width"],
    "box_height": [r"b?boxh(eight)?", r"h", r"height"],
    "width": [r"(image|img)w(idth)?", r"width"],
    "height": [r"(image|img)h(eight)?", r"height"],
    "bbox": [r"(b|bounding)?box(xywh)?|xywh"],
    "confidence": [r"confidence|present|presence"],
    "crowd": [r"iscrowd|isgroupof"],
}
_FIRST_CORNER = re.compile(r"(b?box)?x0")
# The ways in which four columns give a box, the surest first.
BOX_SHAPES = (
    CORNERS,
    ("xcentre", "ycentre", "box_width", "box_height"),
    ("xmin", "ymin", "box_width", "box_height"),
)


def box_roles(keys: Sequence[str], cells: list[list[object]]) -> dict[str, list[int]]:
    """Map roles to column indexes, given each column's `header_key` and some of its cells."""
    if any(_FIRST_CORNER.fullmatch(key) for key in keys):
        keys = [_counted_from_one(key) for key in keys]
    found = {}
    for role, patterns in _HEADERS.items():
        matches = [at for pattern in patterns for at, key in enumerate(keys) if re.fullmatch(pattern, key)]
        if matches:
            found[role] = matches[0]
    wanted = ["confidence"]
    if shape := next((shape for shape in BOX_SHAPES if found.keys() >= set(shape)), None):
        wanted += [*shape, "crowd"]
        # A width is the image's unless the box needs it.
        if shape == CORNERS or found.get("width") != found["box_width"]:
            wanted += ["width", "height"]
    elif "bbox" in found and _holds_sized_boxes(keys[found["bbox"]], cells[found["bbox"]]):
        wanted += ["bbox", "crowd", "width", "height"]
    return {role: [found[role]] for role in wanted if role in found}


def _counted_from_one(key: str) -> str:
    """Where corners are x0, y0, x1 and y1, x1 is the right edge and not the left."""
    found = re.fullmatch(r"(?:b?box)?([xy])(\d)", key)
    return f"{found[1]}{int(found[2]) + 1}" if found else key


def _holds_sized_boxes(key: str, column: list[object]) -> bool:
    """Say whether cells of four numbers are x, y, width and height. Some tools write two corners instead."""
    boxes = [[parse_number(number) or 0 for number in numbers_in(cell)] for cell in column]
    cannot_be_corners = any(box[2] < box[0] or box[3] < box[1] for box in boxes if len(box) == 4)
    return cannot_be_corners or "xywh" in key
