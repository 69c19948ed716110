"""A table that names the codes which other files use for classes, as Open Images' class descriptions do."""

import re
from pathlib import PurePosixPath

from datasets.formats import tables
from datasets.formats.json_items import json_items
from datasets.formats.records import Entry, ReadContext, ReadError, SourceFile
from datasets.formats.sources import READ_ERRORS
from datasets.formats.text import numbered_lines
from datasets.formats.values import as_text, has_image_suffix

_FILE_NAME = re.compile(r".*(class|label|categor|synset|words).*\.(csv|tsv|txt|json)", re.IGNORECASE)
_CODE = re.compile(r"/[a-z]/\w+|[A-Za-z]{0,3}[-_]?\d+")
_ABOUT_IMAGES = re.compile(r"image|img|file|photo", re.IGNORECASE)
_MAX_BYTES = 5_000_000
# The codes of Open Images and ImageNet, which mean nothing to a reader.
_OPAQUE_CODE = re.compile(r"/[mg]/\w+|n\d{8}")


def could_name_codes(file: SourceFile) -> bool:
    return file.size <= _MAX_BYTES and bool(_FILE_NAME.fullmatch(PurePosixPath(file.path).name))


def read_class_codes(context: ReadContext) -> dict[str, str]:
    """Return the name of each code, or nothing unless the first two columns are codes and names."""
    try:
        rows = _rows(context)
    except (ReadError, UnicodeError, *READ_ERRORS):
        return {}  # It is read as annotations instead, which reports the fault.
    if not rows or any(len(row) < 2 for row in rows):
        return {}
    for pairs in ([row[:2] for row in rows], [row[1::-1] for row in rows]):
        if not _CODE.fullmatch(pairs[0][0]):
            header, *pairs = pairs
            if _ABOUT_IMAGES.search(" ".join(header)):
                return {}
        if all(_names_a_code(code, name, context) for code, name in pairs):
            return {pair[0]: pair[1] for pair in pairs}
    return {}


def name_codes(entries: list[Entry], names: dict[str, str]) -> bool:
    """Replace the codes in the entries' labels by their names, and say whether there were any."""
    coded = [entry for entry in entries if any(box.name in names for box in entry.labels)]
    for entry in coded:
        entry.labels = tuple(box._replace(name=names.get(box.name, box.name)) for box in entry.labels)
    return bool(coded)


def unnamed_codes(entries: list[Entry]) -> str:
    """Return the problem to report if the entries' classes are still codes, or ""."""
    names = (box.name for entry in entries for box in entry.labels)
    if not (code := next(filter(_OPAQUE_CODE.fullmatch, names), None)):
        return ""
    return (
        f"Classes such as {code} are codes, and were kept as they are. To get their names, "
        "import this file together with its list of classes, such as class-descriptions.csv."
    )


def _names_a_code(code: str, name: str, context: ReadContext) -> bool:
    names_an_image = has_image_suffix(name) or name.casefold() in context.image_stems
    return bool(_CODE.fullmatch(code)) and any(map(str.isalpha, name)) and not names_an_image


def _rows(context: ReadContext) -> list[list[str]]:
    if context.file.path.lower().endswith(".json"):
        return [[as_text(item.key), as_text(item.value)] for item in json_items(context)]
    lines = [line for _, line in numbered_lines(context)]
    if context.file.path.lower().endswith(".txt") and all(_CODE.fullmatch(line.split()[0]) for line in lines):
        return [as_text(line).split(maxsplit=1) for line in lines]
    rows = tables.delimited_rows(context, tables.detect_delimiter(lines[:60]))
    filled = ([text for cell in cells if (text := as_text(cell))] for _, cells in rows)
    return [row for row in filled if len(row) > 1]
