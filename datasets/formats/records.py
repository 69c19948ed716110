"""The data types that readers produce and writers take."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import starmap
from pathlib import Path
from typing import IO, Any, NamedTuple

from datasets.formats.caption_kinds import Destination
from moco_common.errors import MocoError


@dataclass(frozen=True)
class Limits:
    caption_length: int = 2000
    annotation_bytes: int = 2 * 1000**3
    annotation_depth: int = 64
    archive_bytes: int = 50 * 1000**3
    archive_entries: int = 1_000_000
    image_pixels: int = 150_000_000
    temporary_folder: Path | None = None  # for what must be unpacked before it can be read


class SourceFile(NamedTuple):
    path: str  # relative, in NFC, with forward slashes
    size: int
    open: Callable[[], IO[bytes]]


class Problem(NamedTuple):
    file: str
    line: int | None
    message: str


class ReadError(MocoError):
    """A file, or the row on `line`, cannot be read."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class Text(NamedTuple):
    text: str
    id: str = ""


@dataclass(frozen=True, slots=True)
class Texts:
    """An image's captions in one string, which takes a third of the memory. No caption holds a NUL."""

    packed: str = ""

    @classmethod
    def of(cls, texts: Iterable[Text]) -> "Texts":
        return cls("".join(starmap(cls.pack, texts)))

    @staticmethod
    def pack(text: str, id: str) -> str:
        return f"{text}\0{id}\0"

    def __iter__(self) -> Iterator[Text]:
        parts = self.packed.split("\0")
        return map(Text, parts[0::2], parts[1::2])

    def __len__(self) -> int:
        return self.packed.count("\0") // 2

    def __add__(self, other: "Texts") -> "Texts":
        return Texts(self.packed + other.packed)


NO_TEXTS = Texts()


class Box(NamedTuple):
    name: str
    corners: tuple[float, ...] | None = None  # xmin, ymin, xmax, ymax
    relative: bool = False  # corners are fractions of the image's size
    is_crowd: bool = False  # it is around a group of objects


class Category(NamedTuple):
    """A class as a file lists it, with its id in COCO's numbering."""

    id: int
    name: str
    supercategory: str = ""


@dataclass(slots=True)
class Entry:
    """The annotations that one file holds for one image, which it identifies by name, id or both."""

    name: str
    line: int | None = None
    id: str = ""
    folder: str = ""  # where the file says the image is, besides its name
    split: str = ""
    captions: Texts = NO_TEXTS
    suggestions: tuple[str, ...] = ()
    labels: tuple[Box, ...] = ()
    metadata: str = ""  # JSON, of what exports carry through
    size: tuple[float, float] | None = None  # of the picture that its boxes were drawn on
    is_background: bool = False  # a file that lists every object says that it has none
    stored_id: int | None = None  # for the caller that keeps entries until their images come


@dataclass
class ReadContext:
    """A file to read, with the options for reading it and the problems and notes found on the way."""

    file: SourceFile
    limits: Limits = Limits()
    columns: Mapping[str, list[str]] = field(default_factory=dict)  # role: headers, as a person chose them
    class_names: list[str] = field(default_factory=list)  # for formats that number their classes
    image_stems: Collection[str] = ()  # of the images at hand, in lower case
    encoding: str = ""  # what the user named for text that is not Unicode
    encoding_warning: str = ""
    encoding_advice: str = "choose the encoding in the import preview or with --encoding, or save it as UTF-8"
    decimal_commas: bool = False  # the table is of the kind that such locales save
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # how the file was read, for a person to check
    headers: list[str] = field(default_factory=list)
    roles: dict[str, list[str]] = field(default_factory=dict)
    other_kinds: list[str] = field(default_factory=list)  # the headers of other kinds of caption
    destination: Destination | None = None  # None for a dataset that has nothing of its own yet
    is_chosen: bool = False  # a person, or our own export, says what format it has
    has_keypoints: bool = False  # a YOLO class list says that numbers after a box are keypoints
    image_names: Sequence[str] = ()  # of the images that the file itself holds, row by row
    upload_stems: Mapping[str, list[str]] = field(default_factory=dict)  # by the name that Label Studio gives
    categories: list[Category] = field(default_factory=list)  # that the file lists
    masks: dict[str, str] = field(default_factory=dict)  # the names of mask files, with those of their images
    _reported: set[str] = field(default_factory=set)

    def report(self, line: int | None, message: str) -> None:
        self.problems.append(Problem(self.file.path, line, message))

    def report_once(self, message: str) -> None:
        """Report something about the whole file, however often it is met."""
        if message not in self._reported:
            self._reported.add(message)
            self.report(None, message)

    def note(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)


@dataclass(frozen=True)
class Head:
    """The start of a file, from which its format is told."""

    path: str  # in lower case
    data: bytes
    text: str
    lines: list[str]  # the first few that are not blank

    def has_keys(self, *keys: str) -> bool:
        """Say whether it is JSON in which each of these patterns matches a key."""
        return self.text.startswith(("{", "[")) and all(
            re.search(rf'"(?:{key})"\s*:', self.text) for key in keys
        )


Reader = Callable[[ReadContext], Iterator[Entry]]


class ExportedCaption(NamedTuple):
    id: int
    text: str
    origin: str
    annotator: int  # an anonymous number, or 0 if it has no known author


class ExportedImage(NamedTuple):
    id: int
    name: str
    width: int
    height: int
    split: str
    metadata: dict[str, Any]
    captions: list[ExportedCaption]
    sha256: str
    labels: list[Box]
    is_background: bool = False  # it is known to have no objects
    other_captions: Mapping[str, list[ExportedCaption]] = {}  # by the slug of their dataset

    @property
    def fields(self) -> dict[str, Any]:
        """Return the image's named values, and its list of `tags`."""
        return self.metadata.get("fields", {})


def parse_number(value: object) -> float | None:
    """Return a value as a finite number, or None. 1,380 gives None, because its comma is ambiguous."""
    if isinstance(value, str) and not value.isdigit():
        value = re.sub(r"(?<=\d)[ \xa0\u202f](?=\d{3})", "", value.strip())
        if re.fullmatch(r"-?[\d.]+,(\d{1,2}|\d{4,})", value):
            value = value.replace(".", "").replace(",", ".")
        elif re.fullmatch(r"-?\d+(,\d{3})+\.\d+", value):
            value = value.replace(",", "")
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None
