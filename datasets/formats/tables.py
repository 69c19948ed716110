"""CSV, TSV and xlsx tables of captions or labels, wherever their header is."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from datasets.formats import xlsx
from datasets.formats.columns import AmbiguousColumnsError, assign_roles, header_key, known_roles
from datasets.formats.records import Entry, ExportedImage, ReadContext, ReadError
from datasets.formats.rows import RowReader
from datasets.formats.text import open_text
from datasets.formats.values import as_text, excerpt, has_image_suffix, has_video_suffix, parse_split

Row = tuple[int, Sequence[object]]

DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 60
_TOKEN_NAME = re.compile(r"([^#]+)#\d+")
# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def read_delimited(context: ReadContext) -> Iterator[Entry]:
    with open_text(context) as text:
        delimiter = detect_delimiter(list(islice(text, _SAMPLE_ROWS)))
    context.decimal_commas = delimiter == ";"
    return table_entries(context, delimited_rows(context, delimiter))


def read_workbook(context: ReadContext) -> Iterator[Entry]:
    failures: list[tuple[str, ReadError]] = []
    read_any = False
    for title, rows in xlsx.sheets(context):
        try:
            for entry in table_entries(context, rows, parse_split(title)):
                read_any = True
                yield entry
        except AmbiguousColumnsError as error:
            failures.append((title, error))
    if failures and not read_any:
        raise failures[0][1]
    for title, failure in failures:
        context.report(failure.line, f"The sheet {excerpt(title)} was left out. {failure}")


def detect_delimiter(lines: Sequence[str]) -> str:
    """Return the delimiter that reveals a known header, or else the one that isolates file names."""
    if lines and (stated := re.match(r'"?sep=(.)"?\s*$', lines[0], re.IGNORECASE)):
        return stated[1]

    def fit(delimiter: str) -> tuple[int, int, int]:
        rows = split_lines(lines, delimiter)
        known = max((len(known_roles(row)) for row in rows[:15]), default=0)
        return known if known > 1 else 0, sum(any(map(has_image_suffix, row)) for row in rows), len(rows)

    return max(DELIMITERS, key=fit)


def split_lines(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    """Split the lines into cells without regard to quoting, and return those that have several."""
    rows = [[_plain(cell.strip('" \t\r\n')) for cell in line[:5000].split(delimiter)] for line in lines]
    return [row for row in rows if len(row) > 1]


def delimited_rows(context: ReadContext, delimiter: str) -> Iterator[Row]:
    """Yield each row's line number and cells. Rows with faulty quotes are reported and left out."""
    # Many programs write tab-separated text with no quoting at all, where a quote is only a character.
    is_unquoted = delimiter == "\t" and any(cells is None for *_, cells in _csv_rows(context, delimiter))
    if is_unquoted:
        context.note("Double quotes were read as part of the text.")
    for first, last, cells in _csv_rows(context, delimiter, quotechar=None if is_unquoted else '"'):
        lines = f"Lines {first} to {last} were" if last > first else "The row was"
        if cells is None:
            advice = 'Put the whole cell in double quotes, and write a quote inside it as "".'
            context.report(first, f"{lines} left out, because a double quote is misplaced. {advice}")
            continue
        if last > first and any(_holds_a_row(cell, delimiter) for cell in cells):
            context.report(first, f"{lines} read as one row, but name several images. Check the quotes.")
        yield first, [_plain(cell) for cell in cells]


def _csv_rows(
    context: ReadContext, delimiter: str, quotechar: str | None = '"'
) -> Iterator[tuple[int, int, list[str] | None]]:
    """Yield each row's first line, last line and cells. The cells are None if `csv` refuses the row."""
    with open_text(context) as text:
        rows = csv.reader(text, delimiter=delimiter, quotechar=quotechar, strict=True, skipinitialspace=True)
        while True:
            first = rows.line_num + 1
            try:
                cells = next(rows)
            except StopIteration:
                return
            except csv.Error:
                cells = None
            yield first, rows.line_num, cells


def _holds_a_row(cell: str, delimiter: str) -> bool:
    """Two stray quotes pair up into one valid cell, which then holds the rows between them."""
    return any(has_image_suffix(part) for row in split_lines(cell.splitlines(), delimiter) for part in row)


def _plain(cell: str) -> str:
    """Without the apostrophe that guards a formula, or the #0 of a Flickr token file saved as a table."""
    if "#" in cell and (token := _TOKEN_NAME.fullmatch(cell.strip())) and has_image_suffix(token[1]):
        return token[1]
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def table_entries(context: ReadContext, all_rows: Iterable[Row], split: str = "") -> Iterator[Entry]:
    rows = (row for row in all_rows if any(as_text(cell).strip("\x1a") for cell in row[1]))
    sample = list(islice(rows, _SAMPLE_ROWS))
    if not sample:
        return
    start, headers = _header(sample, context)
    body = sample[start:]
    try:
        roles = assign_roles(headers, [cells for _, cells in body], context.columns, context.destination)
    except AmbiguousColumnsError as error:
        context.headers = context.headers or headers
        error.line = sample[max(start - 1, 0)][0]
        raise
    if start > 1:
        context.note(f"The header is on line {sample[start - 1][0]}.")
    reader = RowReader(context, headers, roles)
    first_key = header_key(headers[0])
    for line, cells in chain(body, rows):
        if any(map(as_text, cells[len(headers) :])):
            context.report(
                line,
                f"The row has {len(cells)} cells for {len(headers)} columns: {excerpt(as_text(cells[0]))}. "
                "Put text that holds the separator in double quotes.",
            )
        elif header_key(cells[0]) != first_key or list(map(as_text, cells[: len(headers)])) != headers:
            yield from reader.entries(cells, line, split)  # joined files repeat their header


def _header(sample: list[Row], context: ReadContext) -> tuple[int, list[str]]:
    """Where the data starts, and the names of its columns. Titles and notes may stand above them."""
    texts = [[as_text(cell) for cell in cells] for _, cells in sample]
    first_file = next((i for i, row in enumerate(texts) if _names_a_file(row)), len(texts))
    chosen = {header_key(name) for names in context.columns.values() for name in names}

    def header_score(index: int) -> int:
        return len(known_roles(texts[index])) + len(chosen.intersection(map(header_key, texts[index])))

    best = max(range(first_file), key=header_score, default=None)
    if best is None or header_score(best) < 2:
        wide = [index for index in range(first_file) if sum(map(bool, texts[index])) > 1]
        if wide:
            best = wide[-1] if first_file < len(texts) else wide[0]
        else:
            best = 0 if first_file == len(texts) else None
    if best is None:
        widths = [len(row) for row in texts[first_file:]]
        context.note("The table has no header.")
        return first_file, [f"column {number}" for number in range(1, max(widths, key=widths.count) + 1)]
    headers = texts[best]
    while not headers[-1]:
        headers.pop()
    return best + 1, headers


def _names_a_file(row: list[str]) -> bool:
    return sum(map(bool, row)) > 1 and any(has_image_suffix(cell) or has_video_suffix(cell) for cell in row)


def csv_file(images: Iterable[ExportedImage]) -> Iterator[str]:
    """Yield a CSV file with a row for each caption. The byte order mark makes Excel read UTF-8."""
    yield "\ufefffile_name,caption,split,image_id,caption_id,origin,annotator,metadata\r\n"
    for image in images:
        text = io.StringIO()
        fields = json.dumps(image.fields, ensure_ascii=False) if image.fields else ""
        csv.writer(text).writerows(
            [
                as_text_cell(image.name),
                as_text_cell(caption.text),
                image.split,
                image.id,
                caption.id,
                caption.origin,
                caption.annotator,
                fields,
            ]
            for caption in image.captions
        )
        yield text.getvalue()


def as_text_cell(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell
