"""Parses the captions, ids, names, splits and boxes found in files."""

import json
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import PurePosixPath

import regex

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
MAX_NAME_LENGTH = 1000
MAX_FIELDS, MAX_FIELD_LENGTH = 100, 300  # two such texts fit in an entry of a PostgreSQL index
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
    if fault:
        context.report(line, f"{f'Caption {id}' if id else 'A caption'} of {image} {fault}")
        return []
    return [Text(text, id)]


def box(name: str, corners: Sequence[object], *, sized: bool = False, relative: bool = False) -> Box:
    """Return a Box, or raise ReadError. With `sized`, the last two numbers are a width and a height."""
    numbers = [number for corner in corners if (number := parse_number(corner)) is not None]
    if len(numbers) != 4 or len(corners) != 4:
        raise ReadError(f"The box of {excerpt(name)} needs four plain numbers, not {excerpt(list(corners))}.")
    left, top, right, bottom = numbers
    if sized:
        right, bottom = left + right, top + bottom
    if right < left or bottom < top:
        raise ReadError(f"The box of {excerpt(name)} ends before it starts: {excerpt(list(corners))}.")
    return Box(name, (left, top, right, bottom), relative)


def box_around(name: str, points: Iterable[Sequence[object]], *, relative: bool = False) -> Box:
    """Return the upright box around some points, each an x and a y."""
    pairs = [
        [parse_number(each) for each in point] if isinstance(point, list | tuple) else [] for point in points
    ]
    if not pairs or any(len(pair) != 2 or None in pair for pair in pairs):
        raise ReadError(f"The outline of {excerpt(name)} needs points that are each two plain numbers.")
    xs, ys = zip(*pairs, strict=True)
    return Box(name, (min(xs), min(ys), max(xs), max(ys)), relative)


def fractions_if_tiny(box: Box) -> Box:
    """Read corners as fractions of the image if none is over 1, as no box lies within the first pixel."""
    return box._replace(relative=max(box.corners or ()) <= 1)


def turned_corners(
    corners: Sequence[float], degrees: float, pivot: tuple[float, float]
) -> list[tuple[float, float]]:
    """Return a rectangle's four corners, after it is turned clockwise on the screen about `pivot`."""
    cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    offsets = [(x - pivot[0], y - pivot[1]) for x in corners[::2] for y in corners[1::2]]
    return [
        (round(pivot[0] + x * cosine - y * sine, 6), round(pivot[1] + x * sine + y * cosine, 6))
        for x, y in offsets
    ]


def metadata_json(fields: Mapping[str, object], carried: Mapping[str, object] | None = None) -> str:
    """Return an entry's `metadata`, or "" if there is none.

    `fields` are named values, such as a table's extra columns. A list under "tags" gives tags.
    `carried` is what only passes through to exports.
    """
    if not (fields or carried):
        return ""
    pairs = [
        (
            "tag" if as_text(name).lower() in ("tag", "tags") else as_text(name)[:MAX_FIELD_LENGTH],
            text[:MAX_FIELD_LENGTH],
        )
        for name, value in islice(fields.items(), MAX_FIELDS)
        for each in (value[:MAX_FIELDS] if isinstance(value, list) and name == "tags" else [value])
        if (text := as_text(each))
    ]
    return json.dumps({**(carried or {}), "attributes": pairs})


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


def without_suffix(path: str) -> str:
    stem, dot, suffix = path.rpartition(".")
    return stem if dot and "/" not in suffix else path
