"""Turns a row of a table, or a flat JSON record, into an entry."""

import ast
import json
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress

from datasets.formats import values
from datasets.formats.columns import CHOICES, CORNERS, Roles, as_list
from datasets.formats.label_studio import file_name
from datasets.formats.records import Box, Entry, ReadContext, ReadError, Text, Texts
from datasets.formats.values import as_text, excerpt, identifier

_THOUSANDS = re.compile(r"[1-9]\.\d{3}")
_MISSING = frozenset(["nan", "NaN", "NULL", "null", "None", "NA", "N/A", "<NA>", "\\N", "[]"])
_STRING = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
# NumPy leaves the commas out, and Python would join such strings into one.
_PYTHON_LIST = re.compile(rf"\[(?:(?:{_STRING})[,\s]*)+\]")


class RowReader:
    def __init__(self, context: ReadContext, headers: Sequence[str], roles: Roles) -> None:
        self.context, self.roles = context, roles
        context.headers = list(dict.fromkeys([*context.headers, *filter(None, headers)]))
        context.roles = {role: [headers[index] for index in roles.get(role, [])] for role in CHOICES}
        used = {index for found in roles.values() for index in found}
        if unused := [excerpt(name) for index, name in enumerate(headers) if name and index not in used]:
            context.note(f"Not read: {', '.join(unused[:20])}.")

    def entries(self, cells: Sequence[object], line: int, split: str = "") -> Iterator[Entry]:
        """Yield the row's entry, or report why it has none."""
        try:
            yield self._entry(cells, line, split)
        except ReadError as error:
            self.context.report(line, str(error))

    def _entry(self, cells: Sequence[object], line: int, split: str) -> Entry:
        named, image_id = self._one(cells, "image"), identifier(self._one(cells, "id"))
        name = as_text(named.get("path") if isinstance(named, dict) else named)  # Hugging Face's image column
        if "/data/" in name:  # Label Studio's flat exports
            name = file_name(self.context, name)
        if not name and not image_id:
            content = next(filter(None, map(as_text, cells)), "")
            raise ReadError(f"The row with {excerpt(content)} names no image.")
        image = name or f"image {image_id}"
        entry = Entry(name, line, image_id, folder=as_text(self._one(cells, "folder")))
        entry.split = values.read_split(self.context, self._one(cells, "split"), line) or split
        entry.labels = self._labels(cells)
        entry.suggestions = tuple(each.text for each in self._texts(cells, "suggestion", image, line))
        captions = self._texts(cells, "caption", image, line)
        if len(captions) == 1 and (caption_id := identifier(self._one(cells, "caption_id"))):
            captions = (Text(captions[0].text, caption_id),)
        entry.captions = Texts.of(captions)
        if not (entry.labels or entry.suggestions or self._all(cells, "caption")):
            if "caption" in self.roles:
                self.context.report(line, f"A caption of {image} is empty.")
            elif "label" in self.roles:
                self.context.report(line, f"The class of {image} is empty.")
        return entry

    def _one(self, cells: Sequence[object], role: str) -> object:
        found = self.roles.get(role)
        return cells[found[0]] if found and found[0] < len(cells) else None

    def _all(self, cells: Sequence[object], role: str) -> list[object]:
        # A row with a caption's id, as in our exports, holds that one caption whatever it looks like.
        split_up = as_list if identifier(self._one(cells, "caption_id")) else values_in
        found = [
            each
            for index in self.roles.get(role, ())
            if index < len(cells)
            for each in split_up(cells[index])
        ]
        return [each for each in found if as_text(each) or isinstance(each, list | dict)]

    def _texts(self, cells: Sequence[object], role: str, image: str, line: int) -> tuple[Text, ...]:
        texts: list[Text] = []
        for value in self._all(cells, role):
            if isinstance(value, dict):
                value = values.caption_value(value, default=value)
            texts += values.caption(self.context, value, image=image, line=line)
        return tuple(texts)

    def _labels(self, cells: Sequence[object]) -> tuple[Box, ...]:
        if "label" not in self.roles:
            return ()
        names = [sys.intern(as_text(each)[: values.MAX_NAME_LENGTH]) for each in self._all(cells, "label")]
        if "" in names:
            raise ReadError(f"A class is not text: {excerpt(self._all(cells, 'label'))}.")
        corners = [self._one(cells, corner) for corner in CORNERS]
        if not any(map(as_text, corners)):
            return tuple(map(Box, names))
        if self.context.decimal_commas and any(_THOUSANDS.fullmatch(as_text(each)) for each in corners):
            raise ReadError(f"A point in {excerpt(corners)} could mark thousands. Save plain numbers.")
        boxes = [values.box(name, corners) for name in names]
        # No box lies within the first pixel, so such numbers are fractions of the image.
        return tuple(box._replace(relative=max(box.corners or ()) <= 1) for box in boxes)


def values_in(cell: object) -> list[object]:
    if isinstance(cell, str):
        if cell.strip() in _MISSING:
            return []
        cell = _parsed(cell.strip())
    if isinstance(cell, dict) and isinstance(cell.get("text"), list):  # Label Studio's flat exports
        cell = cell["text"]
    return cell if isinstance(cell, list) else [cell]


def _parsed(text: str) -> object:
    """The list that the text spells, or else the text."""
    if text.startswith(('["', '[{"', '{"text"')):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    if _PYTHON_LIST.fullmatch(text):
        with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
            return [ast.literal_eval(string) for string in re.findall(_STRING, text)]
    return text
