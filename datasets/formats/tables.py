"""CSV, TSV and xlsx tables of captions or labels, wherever their header is."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from datasets.formats import xlsx
from datasets.formats.columns import UnclearColumns, assign_roles, header_key, known_roles
from datasets.formats.records import Entry, ExportedImage, ReadContext, ReadError
from datasets.formats.rows import RowReader
from datasets.formats.text import open_text
from datasets.formats.values import as_text, has_image_suffix, shown, split_called

Row = tuple[int, Sequence[object]]

DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 60
_TOKEN_NAME = re.compile(r"([^#]+)#\d+")
# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def read_delimited(reading: ReadContext) -> Iterator[Entry]:
    with open_text(reading) as text:
        head = list(islice(text, _SAMPLE_ROWS))
        delimiter = delimiter_of(head)
        reading.decimal_commas = delimiter == ";"
        yield from table_entries(reading, delimited_rows(reading, chain(head, text), delimiter))


def read_workbook(reading: ReadContext) -> Iterator[Entry]:
    failures: list[tuple[str, ReadError]] = []
    read_any = False
    for title, rows in xlsx.sheets(reading):
        try:
            for entry in table_entries(reading, rows, split_called(title)):
                read_any = True
                yield entry
        except UnclearColumns as error:
            failures.append((title, error))
    if failures and not read_any:
        raise failures[0][1]
    for title, failure in failures:
        reading.report(failure.line, f"The sheet {shown(title)} was left out. {failure}")


def delimiter_of(lines: Sequence[str]) -> str:
    """The one that shows a header that we know; failing that, the one that cuts file names out whole."""
    if lines and (stated := re.match(r'"?sep=(.)"?\s*$', lines[0], re.IGNORECASE)):
        return stated[1]

    def fit(delimiter: str) -> tuple[int, int, int]:
        rows = split_lines(lines, delimiter)
        known = max((len(known_roles(row)) for row in rows[:15]), default=0)
        return known if known > 1 else 0, sum(any(map(has_image_suffix, row)) for row in rows), len(rows)

    return max(DELIMITERS, key=fit)


def split_lines(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    """The lines that have several cells, cut well enough to recognise a table by."""
    rows = [[_plain(cell.strip('" \t\r\n')) for cell in line[:5000].split(delimiter)] for line in lines]
    return [row for row in rows if len(row) > 1]


def delimited_rows(reading: ReadContext, lines: Iterator[str], delimiter: str) -> Iterator[Row]:
    """A stray quote costs its own line only, where the csv module would swallow the lines after it."""
    again: deque[str] = deque()
    consumed: list[str] = []

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(lines, ""):
            consumed.append(line)
            yield line

    number = 1
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=delimiter, strict=True, skipinitialspace=True):
                if _swallows_a_row(cells, consumed, delimiter):
                    raise csv.Error
                yield number, [_plain(cell) for cell in cells]
                number += len(consumed)
                consumed.clear()
            return
        except csv.Error:
            line, *rest = consumed
            again.extendleft(reversed(rest))
            consumed.clear()
        cells = [cell.strip() for cell in line.split(delimiter)]
        if any(cell.startswith('"') and cell.count('"') % 2 for cell in cells):
            reading.report(number, f"A double quote is opened and not closed: {shown(line.strip())}.")
        else:
            yield number, [_plain(_unquoted(cell)) for cell in cells]
        number += 1


def _swallows_a_row(cells: list[str], lines: list[str], delimiter: str) -> bool:
    """Two stray quotes pair up into one valid cell, which holds the rows between them."""
    # Excel and our exports break a cell's lines with LF, and end its row with CRLF.
    if len(lines) == 1 or (lines[-1].endswith("\r\n") and not lines[0].endswith("\r\n")):
        return False
    file_columns = [index for index, cell in enumerate(cells) if has_image_suffix(_plain(cell).strip())]
    later_rows = [row for row in split_lines(lines[1:], delimiter) if len(row) >= len(cells)]
    is_cut_early = any("\n" in cell or "\r" in cell for cell in cells[: min(file_columns, default=0)])
    # Where the name comes after the caption, the last line ends in it anyway.
    return any(
        has_image_suffix(row[index])
        for row in later_rows[: -1 if is_cut_early else None]
        for index in file_columns
    )


def _plain(cell: str) -> str:
    """Without the apostrophe that guards a formula, or the #0 of a Flickr token file saved as a table."""
    if "#" in cell and (token := _TOKEN_NAME.fullmatch(cell.strip())) and has_image_suffix(token[1]):
        return token[1]
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _unquoted(cell: str) -> str:
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in cell[1:-1].replace('""', "")
    return cell[1:-1].replace('""', '"') if is_quoted else cell


def table_entries(reading: ReadContext, all_rows: Iterable[Row], split: str = "") -> Iterator[Entry]:
    rows = (row for row in all_rows if any(as_text(cell).strip("\x1a") for cell in row[1]))
    sample = list(islice(rows, _SAMPLE_ROWS))
    if not sample:
        return
    start, headers = _header(sample, reading)
    body = sample[start:]
    try:
        roles = assign_roles(headers, [cells for _, cells in body], reading.columns)
    except UnclearColumns as error:
        reading.headers, error.line = reading.headers or headers, sample[max(start - 1, 0)][0]
        raise
    if start > 1:
        reading.note(f"The header is on line {sample[start - 1][0]}.")
    reader = RowReader(reading, headers, roles)
    first_key = header_key(headers[0])
    for line, cells in chain(body, rows):
        if any(map(as_text, cells[len(headers) :])):
            reading.report(
                line,
                f"The row has {len(cells)} cells for {len(headers)} columns: {shown(as_text(cells[0]))}. "
                "Put text that holds the separator in double quotes.",
            )
        elif header_key(cells[0]) != first_key or list(map(as_text, cells[: len(headers)])) != headers:
            yield from reader.entries(cells, line, split)  # joined files repeat their header


def _header(sample: list[Row], reading: ReadContext) -> tuple[int, list[str]]:
    """Where the data starts, and the names of its columns. Titles and notes may stand above them."""
    texts = [[as_text(cell) for cell in cells] for _, cells in sample]
    first_file = next((i for i, row in enumerate(texts) if _names_a_file(row)), len(texts))
    chosen = {header_key(name) for names in reading.columns.values() for name in names}

    def likeness(index: int) -> int:
        return len(known_roles(texts[index])) + len(chosen.intersection(map(header_key, texts[index])))

    best = max(range(first_file), key=likeness, default=None)
    if best is None or likeness(best) < 2:
        wide = [index for index in range(first_file) if sum(map(bool, texts[index])) > 1]
        if wide:
            best = wide[-1] if first_file < len(texts) else wide[0]
        else:
            best = 0 if first_file == len(texts) else None
    if best is None:
        widths = [len(row) for row in texts[first_file:]]
        reading.note("The table has no header.")
        return first_file, [f"column {number}" for number in range(1, max(widths, key=widths.count) + 1)]
    headers = texts[best]
    while not headers[-1]:
        headers.pop()
    return best + 1, headers


def _names_a_file(row: list[str]) -> bool:
    return sum(map(bool, row)) > 1 and any(map(has_image_suffix, row))


def csv_file(images: Iterable[ExportedImage]) -> Iterator[str]:
    """A row for each caption. The byte order mark makes Excel read UTF-8."""
    yield "\ufefffile_name,caption,split,image_id,caption_id\r\n"
    for image in images:
        text = io.StringIO()
        csv.writer(text).writerows(
            [as_text_cell(image.name), as_text_cell(each.text), image.split, image.id, each.id]
            for each in image.captions
        )
        yield text.getvalue()


def as_text_cell(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell
