"""Opening a text file in the encoding that it was saved in."""

import codecs
import io
import re
from collections.abc import Iterator
from typing import IO

from datasets.formats.records import ReadContext, ReadError, SourceFile

_CHUNK = 1 << 20
_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
_UTF8_CHARACTER = re.compile(rb"[\xc2-\xc5][\x80-\xbf]|[\xe2-\xe9][\x80-\xbf]{2}")
# Western text has accents here and there. Long runs mean another alphabet, and these bytes beside
# a letter are accents in the old Mac and DOS encodings but stray symbols in Windows-1252.
_NOT_WESTERN = re.compile(
    rb"[\xa1-\xff]{5}|[\x81\x8d\x8f\x90\x9d]|[a-z][\x82-\x84\x86-\x8c\x8e\x98\x9f]|[a-z][\xb3\xb9][a-z]"
)


def open_text(reading: ReadContext) -> IO[str]:
    """Line ends are left as they are."""
    encoding = _encoding(reading.file)
    if encoding == "cp1252":
        reading.note("Read as Windows-1252.")
    return io.TextIOWrapper(reading.file.open(), encoding, newline="")


def numbered_lines(reading: ReadContext) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, without the space around them."""
    with open_text(reading) as text:
        for number, line in enumerate(text, start=1):
            if line := line.strip(" \t\r\n\x1a\ufeff\xa0"):
                yield number, line


def beginning(head: bytes) -> str:
    """A file's first bytes as text that is good enough to recognise its format by."""
    return head.decode(_wide_encoding(head) or "utf-8", errors="replace").lstrip("\ufeff \t\r\n")


def _wide_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[0:200:2].count(0), head[1:200:2].count(0)
    if max(even, odd) > len(head[:200]) / 4 and min(even, odd) < max(even, odd) / 4:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _encoding(file: SourceFile) -> str:
    with file.open() as stream:
        chunk = stream.read(_CHUNK)
        if wide := _wide_encoding(chunk):
            return wide
        decoder, line, has_utf8 = codecs.getincrementaldecoder("utf-8")(), 1, False
        while True:
            try:
                has_utf8 |= not decoder.decode(chunk, final=not chunk).isascii()
            except UnicodeDecodeError as error:
                line += error.object.count(b"\n", 0, error.start)
                _require_western(error.object, line, has_utf8)
                return "cp1252"
            if not chunk:
                return "utf-8-sig"
            line += chunk.count(b"\n")
            chunk = stream.read(_CHUNK)


def _require_western(sample: bytes, line: int, has_utf8: bool) -> None:
    utf8_bytes = sum(map(len, _UTF8_CHARACTER.findall(sample)))
    high_bytes = len(sample) - len(sample.decode("ascii", errors="ignore"))
    if has_utf8 or utf8_bytes > high_bytes / 3:
        raise ReadError("The file mixes UTF-8 with bytes that are not. Save it again as UTF-8.", line)
    if _NOT_WESTERN.search(sample):
        raise ReadError(
            "The file's encoding is not UTF-8, UTF-16 or Windows-1252, and a guess could garble its text. "
            "Save it again as UTF-8 (in Excel: CSV UTF-8).",
            line,
        )
