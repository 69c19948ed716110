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
        sheet.reset_dimensions()  # some writers state a wrong size, which would cut the sheet short
        merged = _merged_down(sheet)
        carried: dict[int, tuple[int, object]] = {}
        for number, cells in enumerate(sheet.iter_rows(values_only=True), start=1):
            row = [_plain(cell) for cell in cells]
            for column, last_row in merged.get(number, ()):
                if column < len(row):
                    carried[column] = last_row, row[column]
            for column, (last_row, value) in carried.items():
                # A merged caption is written once, but a merged name or split is about each of its rows.
                if number <= last_row and column < len(row) and not _is_sentence(value):
                    row[column] = value
            yield number, row


def _merged_down(sheet: Any) -> dict[int, list[tuple[int, int]]]:
    """By first row, the column and last row of each cell that is merged with those below it."""
    from openpyxl.utils import column_index_from_string

    merged, tail = defaultdict(list), b""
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
