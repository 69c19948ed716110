"""Turns a row of a table, or a flat JSON record, into an entry."""

import re
import sys
from collections.abc import Iterator, Sequence

from datasets.formats import values
from datasets.formats.box_columns import BOX_SHAPES, CORNERS
from datasets.formats.cells import MISSING, numbers_in, values_in
from datasets.formats.columns import CHOICES, Roles, as_list, header_key, read_mark
from datasets.formats.label_studio import file_name
from datasets.formats.language import answers_with_caption, is_data
from datasets.formats.markup import is_dialogue
from datasets.formats.records import Box, Entry, ReadContext, ReadError, Text, Texts, parse_number
from datasets.formats.values import as_text, excerpt, identifier

_THOUSANDS = re.compile(r"[1-9]\.\d{3}")


class RowReader:
    def __init__(self, context: ReadContext, headers: Sequence[str], roles: Roles) -> None:
        self.context = context
        self.roles = roles
        context.headers = list(dict.fromkeys([*context.headers, *filter(None, headers)]))
        context.roles = {role: [headers[index] for index in roles.get(role, [])] for role in CHOICES}
        others = [headers[index] for index in roles.get("other_kinds", [])]
        context.other_kinds = list(dict.fromkeys([*context.other_kinds, *others]))
        self.headers = headers
        self.is_label_studio = "leadtime" in map(header_key, headers)
        self.shape = next((shape for shape in BOX_SHAPES if roles.keys() >= set(shape)), CORNERS)
        choose = "Choose the columns in the preview, or with --column caption=NAME"
        if names := self._names("left_out"):
            context.report_once(f"Not taken: {names}. {choose}, if the captions are there.")
        if names := self._names("guessed"):
            context.report_once(f"{names} was taken for the caption, on a guess. {choose}, to be sure.")
        if names := self._names("metadata"):
            context.note(f"Kept as metadata: {names}.")
        if "one_hot" in roles:
            context.note("Each column of ones and zeros was read as a class.")

    def _names(self, role: str) -> str:
        return ", ".join(excerpt(self.headers[index]) for index in self.roles.get(role, [])[:20])

    def entries(self, cells: Sequence[object], line: int, split: str = "") -> Iterator[Entry]:
        """Yield the row's entry, or report why it has none."""
        try:
            yield self._entry(cells, line, split)
        except ReadError as error:
            self.context.report(line, str(error))

    def _entry(self, cells: Sequence[object], line: int, split: str) -> Entry:
        named = self._one(cells, "image")
        image_id = identifier(self._one(cells, "id"))
        name = as_text(named.get("path") if isinstance(named, dict) else named)  # Hugging Face's image column
        if "/data/" in name:  # Label Studio's flat exports
            name = file_name(self.context, name)
        if not name and not image_id:
            content = next(filter(None, map(as_text, cells)), "")
            raise ReadError(f"The row with {excerpt(content)} names no image.")
        image = name or f"image {image_id}"
        entry = Entry(name, line, image_id, folder=as_text(self._one(cells, "folder")))
        entry.split = values.read_split(self.context, self._one(cells, "split"), line) or split
        entry.labels = self._labels(cells) + self._one_hot(cells)
        entry.size = self._image_size(cells, entry.labels)
        for _, mask in self._filled(cells, "mask"):
            self.context.masks[mask] = name or image_id
        if read_mark(as_text(self._one(cells, "confidence"))) is False:
            self.context.note("A class with a confidence of 0 is absent from its image, and was not taken.")
            entry.labels = ()
            return entry
        fields = {self.headers[at]: text for at, text in self._filled(cells, "metadata")}
        entry.metadata = values.metadata_json(
            self.context, fields | values.fields_in(self._one(cells, "fields"))
        )
        entry.suggestions = tuple(text.text for text in self._texts(cells, "suggestion", image, line))
        captions = self._texts(cells, "caption", image, line)
        if "judged" in self.roles:
            captions = tuple(caption for caption in captions if self._describes(caption.text, cells, line))
        if len(captions) == 1 and (caption_id := identifier(self._one(cells, "caption_id"))):
            captions = (Text(captions[0].text, caption_id),)
        entry.captions = Texts.of(captions)
        is_empty = not (entry.labels or entry.suggestions or self._all(cells, "caption"))
        # Among several kinds of caption, an empty cell is one that nobody has written yet.
        if is_empty and "other_kinds" not in self.roles:
            if "caption" in self.roles:
                self.context.report(line, f"A caption of {image} is empty.")
            elif "label" in self.roles:
                self.context.report(line, f"The class of {image} is empty.")
        return entry

    def _describes(self, text: str, cells: Sequence[object], line: int) -> bool:
        """Judge a text whose column is not called a caption, and report it if it is none."""
        request = as_text(self._one(cells, "request"))
        if request and not answers_with_caption(request, text):
            refused = f"The answer to {excerpt(request)}"
        elif is_dialogue(text):
            refused = f"{excerpt(text)} is a dialogue, and"
        elif is_data(text):
            refused = f"{excerpt(text)} does not read as language, and"
        else:
            return True
        column = self.context.roles["caption"][0]
        self.context.report(line, f"{refused} was not taken. To take it, use --column caption={column}.")
        return False

    def _one(self, cells: Sequence[object], role: str) -> object:
        found = self.roles.get(role)
        return cells[found[0]] if found and found[0] < len(cells) else None

    def _filled(self, cells: Sequence[object], role: str) -> list[tuple[int, str]]:
        texts = [(index, as_text(cells[index])) for index in self.roles.get(role, ()) if index < len(cells)]
        return [(index, text) for index, text in texts if text and text not in MISSING]

    def _one_hot(self, cells: Sequence[object]) -> tuple[Box, ...]:
        marks = self._filled(cells, "one_hot")
        if odd := [text for _, text in marks if read_mark(text) is None]:
            raise ReadError(f"A class's column should hold 1 or 0, not {excerpt(odd[0])}.")
        return tuple(Box(self.headers[index]) for index, text in marks if read_mark(text))

    def _all(self, cells: Sequence[object], role: str) -> list[object]:
        # A row with a caption's id, as in our exports, holds that one caption whatever it looks like.
        is_whole = identifier(self._one(cells, "caption_id")) and not self.is_label_studio
        split_up = as_list if is_whole else values_in
        found = [
            value
            for index in self.roles.get(role, ())
            if index < len(cells)
            for value in split_up(cells[index])
        ]
        return [value for value in found if as_text(value) or isinstance(value, list | dict)]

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
        names = [sys.intern(as_text(label)[: values.MAX_NAME_LENGTH]) for label in self._all(cells, "label")]
        if "" in names:
            raise ReadError(f"A class is not text: {excerpt(self._all(cells, 'label'))}.")
        corners = [self._one(cells, corner) for corner in self.shape]
        if "bbox" in self.roles:
            corners = numbers_in(self._one(cells, "bbox"))
        if not any(map(as_text, corners)):
            return tuple(map(Box, names))
        if self.context.decimal_commas and any(_THOUSANDS.fullmatch(as_text(corner)) for corner in corners):
            raise ReadError(f"A point in {excerpt(corners)} could mark thousands. Save plain numbers.")
        is_crowd = bool(read_mark(as_text(self._one(cells, "crowd"))))
        return tuple(self._box(name, corners)._replace(is_crowd=is_crowd) for name in names)

    def _box(self, name: str, numbers: list[object]) -> Box:
        box = values.box(name, numbers, sized=self.shape != CORNERS or "bbox" in self.roles)
        left, top, right, bottom = box.corners or ()
        if "xcentre" in self.shape:
            across = (right - left) / 2
            down = (bottom - top) / 2
            box = box._replace(corners=(left - across, top - down, left + across, top + down))
        # A box in fractions may reach a little past the edge, so it is judged by the numbers as written.
        return box._replace(relative=max(parse_number(number) or 0 for number in numbers) <= 1)

    def _image_size(self, cells: Sequence[object], labels: tuple[Box, ...]) -> tuple[float, float] | None:
        """Return the row's width and height, unless they only repeat the size of its box."""
        if "width" not in self.roles or not (labels and labels[0].corners):
            return None
        size = values.stated_size(self._one(cells, "width"), self._one(cells, "height"))
        left, top, right, bottom = labels[0].corners
        if size and max(abs(right - left - size[0]), abs(bottom - top - size[1])) <= 1 and max(left, top) > 1:
            return None
        return size
