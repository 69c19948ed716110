"""Opens a text file in the encoding that it was saved in."""

import io
import re
from collections.abc import Generator
from itertools import islice
from typing import IO
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from datasets.formats.records import ReadContext, ReadError
from moco_common.text import detect_encoding, is_unicode, storable

_ACCENTED_WORD = re.compile(r"\w{0,20}[^\x00-\x7f](?:\w|[^\x00-\x7f]){0,20}")


def open_text(context: ReadContext) -> IO[str]:
    """Open the file as text with its own line ends. Set `context.encoding_warning` if it is not Unicode."""
    with context.file.open() as stream:
        sample = _sample(stream, 1 << 20)
    encoding = detect_encoding(sample, context.encoding)
    advice = context.encoding_advice
    if encoding is None:
        tried = f"UTF-8, UTF-16 or {context.encoding or 'Windows-1252'}"
        raise ReadError(f"The file's encoding is not {tried}. To read it, {advice}.")
    if not is_unicode(encoding):
        context.encoding_warning = f"The text was {describe_decoding(sample, encoding, advice)}"
    return io.TextIOWrapper(context.file.open(), "utf-8-sig" if encoding == "utf_8" else encoding, newline="")


def describe_decoding(data: bytes, encoding: str, advice: str = ReadContext.encoding_advice) -> str:
    """Return the end of a warning: some accented words of `data` as decoded, and how to change them."""
    found = islice(_ACCENTED_WORD.finditer(data.decode(encoding)), 100)
    words = ", ".join(list(dict.fromkeys(f"“{storable(match[0])}”" for match in found))[:5])
    name = encoding.replace("cp125", "Windows-125")
    return f"read as {name}, which gives {words}. If that is wrong, {advice}."


def numbered_lines(context: ReadContext) -> Generator[tuple[int, str], None, None]:
    """Yield the number and the stripped text of each line that is not blank."""
    with open_text(context) as text:
        for number, line in enumerate(text, start=1):
            if line := line.strip(" \t\r\n\x1a\ufeff\xa0"):
                yield number, line


def decode_head(head: bytes) -> str:
    """Decode a file's first bytes well enough to detect its format."""
    encoding = detect_encoding(_sample(io.BytesIO(head), 400), "utf_8") or "utf_8"
    return head.decode(encoding, errors="replace").lstrip("\ufeff \t\r\n")


def _sample(stream: IO[bytes], size: int) -> bytes:
    """Return the first block that is not plain ASCII, since a large file cannot be examined whole."""
    while (block := bytearray(stream.read(size))) and block.isascii() and 0 not in block:
        pass
    while not block[-2:].isascii() and (more := stream.read(4)):  # never end inside a character
        block += more
    return bytes(block)


def read_xml(context: ReadContext) -> Element:
    """Parse the file as XML, and return its root."""
    with open_text(context) as text:
        try:
            return ElementTree.fromstring(text.read().lstrip())
        except ElementTree.ParseError as error:
            raise ReadError(f"The file is not valid XML: {error}.", error.position[0]) from error
        except DefusedXmlException as error:
            raise ReadError("The XML declares entities, which are not read.") from error
