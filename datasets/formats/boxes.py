"""Puts a file's boxes on the image as it is shown, when they were drawn on a resized or turned copy."""

from collections.abc import Callable
from typing import NamedTuple

from datasets.formats.records import Box, Entry

Size = tuple[float, float]
_SAME_SHAPE = 0.01  # Resizing rounds each side, which changes the ratio a little.


class FittedBoxes(NamedTuple):
    boxes: list[Box]  # in upright pixels
    change: str = ""  # "scaled", "turned" or "left out", if the file's size was not the image's


def fit_boxes(entry: Entry, size: Size, orientation: Callable[[], int]) -> FittedBoxes:
    """Return the entry's labels on an image of this upright size. `orientation` gives its EXIF turn."""
    boxes = list(entry.labels)
    in_pixels = any(box.corners and not box.relative for box in boxes)
    if entry.size is None or entry.size == size or not any(box.corners for box in boxes):
        return FittedBoxes([_placed(box, size, size) for box in boxes])
    if _have_one_shape(entry.size, size):
        return FittedBoxes([_placed(box, entry.size, size) for box in boxes], "scaled" if in_pixels else "")
    is_on_its_side = _have_one_shape(entry.size, size[::-1])
    if is_on_its_side and (turn := orientation()) in (5, 6, 7, 8):
        return FittedBoxes([_placed(box, entry.size, size, turn) for box in boxes], "turned")
    if not (in_pixels or is_on_its_side):
        return FittedBoxes([_placed(box, size, size) for box in boxes])
    # The copy was cropped, stretched or turned, and nothing says how. The classes still hold.
    classes = dict.fromkeys(box.name for box in boxes)
    return FittedBoxes([Box(name) for name in classes], "left out")


def _have_one_shape(one: Size, other: Size) -> bool:
    allowed = _SAME_SHAPE + 1 / min(*one, *other)
    return abs(one[0] * other[1] / (one[1] * other[0]) - 1) <= allowed


def _placed(box: Box, drawn_on: Size, size: Size, orientation: int = 1) -> Box:
    if not box.corners or (drawn_on == size and not box.relative):
        return box
    across, down = (1, 1) if box.relative else drawn_on
    xs = [x / across for x in box.corners[::2]]
    ys = [y / down for y in box.corners[1::2]]
    if orientation >= 5:
        xs, ys = ys, xs
    if orientation in (6, 7):
        xs = [1 - x for x in xs]
    if orientation in (7, 8):
        ys = [1 - y for y in ys]
    width, height = size
    corners = min(xs) * width, min(ys) * height, max(xs) * width, max(ys) * height
    return box._replace(corners=tuple(round(corner, 2) for corner in corners), relative=False)
