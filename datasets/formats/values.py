"""Parses the captions, ids, names, splits and boxes found in files."""

import json
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

import regex

from datasets.formats.markup import has_tags, without_markup
from datasets.formats.records import Box, Limits, ReadContext, ReadError, Text, parse_number
from moco_common.images import IMAGE_SUFFIXES
from moco_common.text import storable

_SPREADSHEET_ERRORS = frozenset(["#NAME?", "#VALUE!", "#REF!", "#N/A", "#DIV/0!", "#NUM!", "#ERROR!"])
_SPLIT_WORDS = {
    **dict.fromkeys(["train", "training", "restval"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "validate", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
    "unassigned": "unassigned",
}
_SPLIT_NAME = re.compile(rf"({'|'.join(_SPLIT_WORDS)})[-_ ]?(?:\d{{4}}|set|data|images)?")
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mts", ".m2ts", ".ts", ".mpg", ".mpeg")
MAX_NAME_LENGTH = 1000
MAX_FIELDS = 100
MAX_FIELD_LENGTH = 300  # two such texts fit in an entry of a PostgreSQL index
# Joiners and direction marks mean something between letters, so they are kept, but are no caption alone.
VISIBLE = regex.compile(r"[^\s\p{Cc}\p{Cf}\p{M}\p{Default_Ignorable_Code_Point}\u2800]")


def as_text(value: object) -> str:
    """Return a value as stripped text, so that 7, 7.0 and "7" are equal. Lists, objects and nulls give ""."""
    if isinstance(value, str):
        return (value if value.isascii() and value.isprintable() else storable(value)).strip()
    if isinstance(value, float):
        return "" if not math.isfinite(value) else str(int(value)) if value.is_integer() else str(value)
    return str(value) if isinstance(value, int) else ""


def identifier(value: object) -> str:
    if isinstance(value, int):
        return str(value)[:MAX_NAME_LENGTH]
    text = as_text(value)[:MAX_NAME_LENGTH]
    return text.removesuffix(".0") if text.endswith(".0") and text[:-2].isdigit() else text


def excerpt(value: object) -> str:
    """Return the value in quotation marks, shortened to fit in a message."""
    text = storable(str(value))
    return f"“{text}”" if len(text) <= 80 else f"“{text[:77]}…”"


def caption_value(record: dict[str, object], default: object = None) -> object:
    """Return the text of a caption that is given as an object, or `default`."""
    return next((record[key] for key in ("raw", "caption", "text") if key in record), default)


def validate_caption(value: object, limits: Limits) -> tuple[str, str]:
    """Return (text, "") for a valid caption, and otherwise ("", a reason such as "is empty.")."""
    if isinstance(value, (list, dict, bool)):
        return "", f"is not text: {excerpt(value)}."
    text = as_text(value).replace("\r\n", "\n").replace("\r", "\n")
    if " " not in text:  # text pasted from a web page can have no-break spaces in place of all its spaces
        text = text.replace("\xa0", " ")
    if len(text) > limits.caption_length:
        return "", f"has {len(text):,} characters; the limit is {limits.caption_length:,}."
    if text in _SPREADSHEET_ERRORS:
        return "", f"is the spreadsheet error {text}. Type it again as text."
    return (text, "") if VISIBLE.search(text) else ("", "is empty.")


def caption(context: ReadContext, value: object, *, image: str, line: int | None, id: str = "") -> list[Text]:
    """Return a list of the one caption, or report why it is invalid and return an empty list."""
    text, fault = validate_caption(value, context.limits)
    if not (fault or context.is_chosen) and (plain := without_markup(text)) != text:
        advice = "To keep the markup, name the file’s format in the preview or with --format."
        if len(plain.split()) > 2 or not plain.isascii():
            context.report(line, f"Markup was removed from {excerpt(text)}. {advice}")
            text = plain
        else:
            fault = f"is markup, and no description: {excerpt(text)}. {advice}"
    if fault:
        context.report(line, f"{f'Caption {id}' if id else 'A caption'} of {image} {fault}")
        return []
    return [Text(text, id)]


def report_tags(context: ReadContext, text: str, line: int) -> None:
    """Report markup that `caption` leaves in, where only the text itself says that it is a caption."""
    if (
        not context.is_chosen
        and len(text) <= context.limits.caption_length
        and has_tags(without_markup(text))
    ):
        context.report(line, f"{excerpt(text)} holds markup, and was taken as it is written.")


def box(name: str, corners: Sequence[object], *, sized: bool = False, relative: bool = False) -> Box:
    """Return a Box, or raise ReadError. With `sized`, the last two numbers are a width and a height."""
    numbers = [number for corner in corners if (number := parse_number(corner)) is not None]
    if len(numbers) != 4 or len(corners) != 4:
        raise ReadError(f"The box of {excerpt(name)} needs four plain numbers, not {excerpt(list(corners))}.")
    left, top, right, bottom = numbers
    if sized:
        right = left + right
        bottom = top + bottom
    if right < left or bottom < top:
        raise ReadError(f"The box of {excerpt(name)} ends before it starts: {excerpt(list(corners))}.")
    return Box(name, (left, top, right, bottom), relative)


def box_around(name: str, points: Iterable[Sequence[object]], *, relative: bool = False) -> Box:
    """Return the upright box around some points, each an x and a y."""
    pairs = [
        [parse_number(number) for number in point] if isinstance(point, list | tuple) else []
        for point in points
    ]
    if not pairs or any(len(pair) != 2 or None in pair for pair in pairs):
        raise ReadError(f"The outline of {excerpt(name)} needs points that are each two plain numbers.")
    xs, ys = zip(*pairs, strict=True)
    return Box(name, (min(xs), min(ys), max(xs), max(ys)), relative)


def turned_box(box: Box, degrees: object) -> Box:
    """Return the upright box around a box that is turned about its centre."""
    angle = parse_number(degrees)
    if angle is None and degrees not in (None, ""):
        raise ReadError(f"The rotation of a box should be a number of degrees, not {excerpt(degrees)}.")
    if not (box.corners and angle):
        return box
    left, top, right, bottom = box.corners
    centre = (left + right) / 2, (top + bottom) / 2
    return box._replace(corners=box_around(box.name, turned_corners(box.corners, angle, centre)).corners)


def stated_size(width: object, height: object) -> tuple[float, float] | None:
    """Return the size that a file gives its image. Tools that do not know it write 0 or 1."""
    across = parse_number(width) or 0
    down = parse_number(height) or 0
    return (across, down) if min(across, down) > 1 else None


def fractions_if_tiny(box: Box) -> Box:
    """Read corners as fractions of the image if none is over 1, as no box lies within the first pixel."""
    return box._replace(relative=max(box.corners or ()) <= 1)


def turned_corners(
    corners: Sequence[float], degrees: float, pivot: tuple[float, float]
) -> list[tuple[float, float]]:
    """Return a rectangle's four corners, after it is turned clockwise on the screen about `pivot`."""
    cosine = math.cos(math.radians(degrees))
    sine = math.sin(math.radians(degrees))
    offsets = [(x - pivot[0], y - pivot[1]) for x in corners[::2] for y in corners[1::2]]
    return [
        (round(pivot[0] + x * cosine - y * sine, 6), round(pivot[1] + x * sine + y * cosine, 6))
        for x, y in offsets
    ]


def metadata_json(
    context: ReadContext, fields: Mapping[str, object], carried: Mapping[str, object] | None = None
) -> str:
    """Return an entry's `metadata`, or "" if there is none.

    `fields` are named values, such as a table's extra columns. A list under "tags" gives tags.
    `carried` is what only passes through to exports.
    """
    if not (fields or carried):
        return ""
    pairs = []
    filled = [(as_text(name), value) for name, value in fields.items() if value not in (None, "", [], {})]
    if len(filled) > MAX_FIELDS:
        first = excerpt(filled[MAX_FIELDS][0])
        context.report_once(
            f"An image keeps {MAX_FIELDS} metadata values. Not taken: {first} and those after it."
        )
    for name, value in filled[:MAX_FIELDS]:
        key = "tag" if name.lower() in ("tag", "tags") else name[:MAX_FIELD_LENGTH]
        pairs += [(key, text) for text in _metadata_texts(context, name, value)]
    return json.dumps({**(carried or {}), "attributes": pairs})


def _metadata_texts(context: ReadContext, name: str, value: object) -> list[str]:
    """Return what can be stored of one named value, and report the rest."""
    items = value if isinstance(value, list) and name == "tags" else [value]
    if len(items) > MAX_FIELDS:
        context.report_once(f"An image keeps {MAX_FIELDS} tags from a file. Those after them were not taken.")
    if any(isinstance(item, list | dict) for item in items):
        context.report_once(f"Not taken: the metadata {excerpt(name)}, which is not a single value.")
    texts = [text for item in items[:MAX_FIELDS] if (text := as_text(item))]
    if max(map(len, [name, *texts])) > MAX_FIELD_LENGTH:
        context.report_once(
            f"The metadata {excerpt(name)} was cut to the limit of {MAX_FIELD_LENGTH} characters."
        )
    return [text[:MAX_FIELD_LENGTH] for text in texts]


def fields_in(value: object) -> dict[str, object]:
    """Return the named values in a record's `metadata`, which is an object or the JSON text of one."""
    if isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    return value if isinstance(value, dict) else {}


def parse_split(name: str) -> str:
    """Return the split that a word such as `validation` or `train2017` stands for, or ""."""
    found = _SPLIT_NAME.fullmatch(unicodedata.normalize("NFKC", name).strip(" .").lower())
    return _SPLIT_WORDS[found[1]] if found else ""


def read_split(context: ReadContext, value: object, line: int | None) -> str:
    if not (text := as_text(value)):
        return ""
    if not parse_split(text):
        context.report(line, f"The split {excerpt(text)} is not train, val or test, so it was left out.")
    return parse_split(text)


def split_of_folders(path: str) -> str:
    return _only(parse_split(folder) for folder in path.split("/")[:-1])


def split_of_file(path: str) -> str:
    """Return the split in a file name such as captions_val2017.json, or else in its folder's name."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", PurePosixPath(path).stem)
    return _only(_SPLIT_WORDS.get(word.lower(), "") for word in words) or split_of_folders(path)


def _only(splits: Iterable[str]) -> str:
    named = set(splits) - {""}
    return named.pop() if len(named) == 1 else ""


def has_image_suffix(name: str) -> bool:
    return name[name.rfind(".") :].lower() in IMAGE_SUFFIXES


def has_video_suffix(name: str) -> bool:
    return name.lower().endswith(VIDEO_SUFFIXES)


def without_suffix(path: str) -> str:
    stem, dot, suffix = path.rpartition(".")
    return stem if dot and "/" not in suffix else path
