"""A .txt beside each image, with a caption on each line."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from datasets.formats import values
from datasets.formats.records import Entry, ExportedImage, Reading, Texts
from datasets.formats.text import numbered_lines


def read_sidecar(reading: Reading) -> Iterator[Entry]:
    name = PurePosixPath(reading.file.path).stem
    lines = list(numbered_lines(reading)) or [(1, "")]
    captions = [each for line, text in lines for each in values.caption(reading, text, image=name, line=line)]
    yield Entry(name, 1, captions=Texts.of(captions))


def sidecar_text(image: ExportedImage) -> str:
    """A line break inside a caption becomes a space, or it would come back as two captions."""
    return "".join(" ".join(each.text.split("\n")) + "\n" for each in image.captions)
