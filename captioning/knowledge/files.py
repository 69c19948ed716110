"""The store as a table: CSV, TSV or xlsx, with the columns label, text, source and licence."""

import csv
import io
from collections.abc import Iterable

from captioning.knowledge.services import make_entry, split_sentences
from captioning.models import KnowledgeEntry
from datasets.formats import xlsx
from datasets.formats.columns import header_key
from datasets.formats.records import ReadContext, ReadError, SourceFile
from datasets.formats.tables import DELIMITERS, Row, as_text_cell, delimited_rows, split_lines
from datasets.formats.text import open_text
from datasets.formats.values import as_text
from moco_common.english import class_key
from moco_common.errors import MocoError

MAX_BYTES = 20 * 1000**2
_HEADERS = {
    "label": ("label", "class", "name", "term"),
    "text": ("text", "sentence", "sentences", "description", "definition"),
    "source": ("source", "url"),
    "licence": ("licence", "license"),
}


def read_entries(name: str, data: bytes) -> list[KnowledgeEntry]:
    """Rows with one label are joined. A faulty row refuses the whole file."""
    if len(data) > MAX_BYTES:
        raise MocoError(f"The file is over the limit of {MAX_BYTES // 1000**2} MB.")
    reading = ReadContext(SourceFile(name, len(data), lambda: io.BytesIO(data)))
    try:
        is_workbook = data.startswith(b"PK\x03\x04")
        tables = [list(rows) for _, rows in xlsx.sheets(reading)] if is_workbook else [_delimited(reading)]
        for problem in reading.problems:
            raise ReadError(problem.message, problem.line)
        entries: dict[str, KnowledgeEntry] = {}
        for rows in tables:
            _add_entries(rows, entries)
    except ReadError as error:
        raise MocoError(
            f"{name}{f', line {error.line}' if error.line else ''}: {error} Nothing was saved."
        ) from error
    if not entries:
        raise MocoError(f"{name} needs a header with the columns “label” and “text”, and rows under it.")
    return list(entries.values())


def _delimited(reading: ReadContext) -> list[Row]:
    with open_text(reading) as text:
        lines = list(text)
    delimiter = max(
        DELIMITERS,
        key=lambda each: max((len(_columns(row)) for row in split_lines(lines[:30], each)), default=0),
    )
    return list(delimited_rows(reading, delimiter))


def _columns(cells: Iterable[object]) -> dict[str, int]:
    keys = [header_key(cell) for cell in cells]
    return {
        role: keys.index(name) for role, names in _HEADERS.items() for name in names[::-1] if name in keys
    }


def _add_entries(rows: list[Row], entries: dict[str, KnowledgeEntry]) -> None:
    header: list[str] = []
    for line, row in rows:
        cells = [as_text(cell).strip("\x1a") for cell in row]
        if not header and _columns(cells).keys() >= {"label", "text"}:
            header, columns = cells, _columns(cells)
        if not header or cells == header or not any(cells):
            continue
        if any(cells[len(header) :]):
            raise ReadError("The row has more cells than the header. Put the text in double quotes.", line)
        given = {role: cells[at] for role, at in columns.items() if at < len(cells)}
        label, text, source, licence = (given.get(role, "") for role in _HEADERS)
        earlier = entries.get(class_key(label), KnowledgeEntry(sentences=[]))
        try:
            entry = make_entry(
                label,
                [*earlier.sentences, *split_sentences(text)],
                _both(earlier.source, source),
                _both(earlier.licence, licence),
                KnowledgeEntry.Origin.ADMIN,
            )
        except MocoError as error:
            raise ReadError(str(error), line) from error
        entries[entry.key] = entry


def _both(earlier: str, later: str) -> str:
    return "; ".join(dict.fromkeys(filter(None, [*earlier.split("; "), later])))


def as_csv(entries: Iterable[KnowledgeEntry]) -> str:
    """The byte order mark makes Excel read UTF-8."""
    text = io.StringIO()
    rows = ([each.label, "\n".join(each.sentences), each.source, each.licence] for each in entries)
    csv.writer(text).writerows([list(_HEADERS), *(map(as_text_cell, row) for row in rows)])
    return "\ufeff" + text.getvalue()
