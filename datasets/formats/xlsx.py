"""The cells of an Excel workbook."""

import datetime
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from datasets.formats.records import ReadContext, ReadError
from datasets.formats.sources import over_limit
from datasets.formats.values import has_image_suffix

_PLACED_COLUMNS = 50  # further right, the columns that hold nothing are closed up
_MAX_CELL_LENGTH = 32_767  # Any number of cells can share one text, so its length multiplies the work.
_MERGED_DOWN = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d+):\1(\d+)"')


def sheets(context: ReadContext) -> Iterator[tuple[str, Iterator[tuple[int, Sequence[object]]]]]:
    """Yield the title and the numbered rows of each visible sheet."""
    import openpyxl  # slow to import, and most imports have no workbook

    with context.file.open() as stream:
        with _as_unreadable():
            size = sum(member.file_size for member in zipfile.ZipFile(stream).infolist())
            if size > context.limits.annotation_bytes:
                raise ReadError(
                    f"The workbook unpacks to {over_limit(size, context.limits.annotation_bytes)}"
                )
            workbook = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        for sheet in workbook.worksheets:
            if sheet.sheet_state == "visible":
                yield sheet.title, _rows(sheet)
            else:
                context.note(f"The hidden sheet “{sheet.title}” was not read.")


def _rows(sheet: Any) -> Iterator[tuple[int, Sequence[object]]]:
    with _as_unreadable():
        merged = _merged_down(sheet)
        carried: dict[int, tuple[int, object]] = {}
        places = {column: column for column in range(_PLACED_COLUMNS)}
        for number, cells in _filled_cells(sheet):
            for column, last_row in merged.get(number, ()):
                # A merged caption is written once, but a merged name or split is about each of its rows.
                if column in cells and not _is_sentence(cells[column]):
                    carried[column] = last_row, cells[column]
            carried = {column: merge for column, merge in carried.items() if number <= merge[0]}
            if cells:
                cells |= {column: value for column, (_, value) in carried.items()}
                placed = {places.setdefault(column, len(places)): value for column, value in cells.items()}
                yield number, [placed.get(place) for place in range(max(placed) + 1)]


def _filled_cells(sheet: Any) -> Iterator[tuple[int, dict[int, object]]]:
    """Yield each row's number and its values by column. `iter_rows` would pad them to 16,384 columns."""
    from openpyxl.worksheet._reader import WorkSheetParser

    book = sheet.parent
    dates = {
        "epoch": book.epoch,
        "date_formats": book._date_formats,
        "timedelta_formats": book._timedelta_formats,
    }
    with sheet._get_source() as source:
        for number, cells in WorkSheetParser(source, sheet._shared_strings, data_only=True, **dates).parse():
            yield (
                number,
                {cell["column"] - 1: _plain(cell["value"]) for cell in cells if cell["value"] is not None},
            )


def _merged_down(sheet: Any) -> dict[int, list[tuple[int, int]]]:
    """By first row, the column and last row of each cell that is merged with those below it."""
    from openpyxl.utils import column_index_from_string

    merged = defaultdict(list)
    tail = b""
    with sheet._get_source() as source:  # openpyxl's streaming mode does not read merges
        while chunk := source.read(1 << 20):
            for letters, first, last in _MERGED_DOWN.findall(tail + chunk):
                merged[int(first)].append((column_index_from_string(letters.decode()) - 1, int(last)))
            tail = chunk[-100:]
    return merged


def _is_sentence(value: object) -> bool:
    return isinstance(value, str) and " " in value.strip() and not has_image_suffix(value.strip())


def _plain(cell: object) -> object:
    if isinstance(cell, str):
        if len(cell) > _MAX_CELL_LENGTH:
            raise ReadError(f"A cell has {len(cell):,} characters, and Excel allows {_MAX_CELL_LENGTH:,}.")
        return cell.replace("_x000D_", "")  # how Excel stores the first half of a Windows line break
    return str(cell) if isinstance(cell, datetime.date | datetime.time | datetime.timedelta) else cell


@contextmanager
def _as_unreadable() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions that we do not read
            yield
    except (ReadError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets every kind of error out of a damaged file
        raise ReadError(f"The file is not a readable xlsx workbook: {error}.") from error
