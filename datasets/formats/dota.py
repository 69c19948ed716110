"""DOTA: a text file for each image, with four corners, a class and a difficulty on each line."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from datasets.formats import values
from datasets.formats.records import Entry, Head, ReadContext
from datasets.formats.text import numbered_lines

_HEADER = re.compile(r"(imagesource|gsd|acquisition dates?)\s*:(.*)", re.IGNORECASE)
# The class is no number such as 1e-05. After it may come a difficulty, or a detector's confidence.
_OBJECT = re.compile(
    r"((?:-?\d+(?:\.\d*)?[\s,]+){8})(?![\d.]+[eE][-+]\d)(\S*[^\W\d].*?)(?:[\s,]+(\d(?:\.\d+)?))?"
)


def matches(head: Head) -> bool:
    lines = [line for line in head.lines if not _HEADER.match(line)]
    return head.path.endswith(".txt") and bool(_OBJECT.fullmatch(lines[0]) if lines else head.lines)


def read(context: ReadContext) -> Iterator[Entry]:
    labels = []
    fields = {}
    for number, line in numbered_lines(context):
        if header := _HEADER.match(line):
            fields[header[1].lower()] = values.as_text(header[2])
        elif found := _OBJECT.fullmatch(line):
            numbers = found[1].replace(",", " ").split()
            corners = zip(numbers[::2], numbers[1::2], strict=True)
            labels.append(values.fractions_if_tiny(values.box_around(values.as_text(found[2]), corners)))
            if float(found[3] or 0):
                context.report_once("Not taken: the difficulty or confidence after a box’s class.")
        else:
            context.report(
                number, f"The line should be four corners and a class, not {values.excerpt(line)}."
            )
    path = PurePosixPath(context.file.path)
    folder = "/".join("images" if part.lower().startswith("label") else part for part in path.parent.parts)
    yield Entry(
        path.stem,
        folder=folder,
        labels=tuple(labels),
        metadata=values.metadata_json(context, fields) if fields else "",
    )
