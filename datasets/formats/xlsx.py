"""The cells of an Excel workbook."""

import datetime
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from datasets.formats.records import Reading, Unreadable
from datasets.formats.sources import over_limit


def sheets(reading: Reading) -> Iterator[tuple[str, Iterator[tuple[int, Sequence[object]]]]]:
    """The title and numbered rows of each sheet that is not hidden."""
    import openpyxl  # slow to import, and most imports have no workbook

    with reading.file.open() as stream:
        with _as_unreadable():
            size = sum(member.file_size for member in zipfile.ZipFile(stream).infolist())
            if size > reading.limits.annotation_bytes:
                raise Unreadable(
                    f"The workbook unpacks to {over_limit(size, reading.limits.annotation_bytes)}"
                )
            workbook = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        for sheet in workbook.worksheets:
            if sheet.sheet_state == "visible":
                yield sheet.title, _rows(sheet)
            else:
                reading.note(f"The hidden sheet “{sheet.title}” was not read.")


def _rows(sheet: Any) -> Iterator[tuple[int, Sequence[object]]]:
    with _as_unreadable():
        sheet.reset_dimensions()  # some writers state a wrong size, which would cut the sheet short
        for number, cells in enumerate(sheet.iter_rows(values_only=True), start=1):
            yield number, [_plain(cell) for cell in cells]


def _plain(cell: object) -> object:
    if isinstance(cell, str):
        return cell.replace("_x000D_", "")  # how Excel stores the first half of a Windows line break
    return str(cell) if isinstance(cell, datetime.date | datetime.time | datetime.timedelta) else cell


@contextmanager
def _as_unreadable() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions that we do not read
            yield
    except (Unreadable, MemoryError):
        raise
    except Exception as error:  # openpyxl lets every kind of error out of a damaged file
        raise Unreadable(f"The file is not a readable xlsx workbook: {error}.") from error
