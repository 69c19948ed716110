"""JSON that holds a table by columns or by rows, and not as records. pandas saves it so by default."""

from collections import defaultdict
from typing import Any

from datasets.formats.columns import known_roles
from datasets.formats.json_items import Item
from datasets.formats.records import ReadError
from datasets.formats.tables import Row


def table_rows(items: list[Item]) -> list[Row]:
    """Return the rows of the table that the items form, header first, or [] if they form none."""
    rows = [(each.line, each.value) for each in items if each.key in (None, "data")]
    if rows and all(isinstance(cells, list) for _, cells in rows):
        header = [each for each in items if each.key == "columns"]
        return [(header[0].line, [each.value for each in header]), *rows] if header else rows
    return _from_columns(items)


def _from_columns(items: list[Item]) -> list[Row]:
    columns: dict[str, dict[str, Any]] = defaultdict(dict)  # each column's cells, by the name of their row
    for key, value, _, listed in items:
        if key and listed:
            columns[key][str(len(columns[key]))] = value
        elif key and isinstance(value, dict):
            columns[key] = value
    if len(columns) < 2 or "image" not in known_roles(list(columns)):
        return []
    first, *others = columns.values()
    if any(other.keys() != first.keys() for other in others):
        raise ReadError("The columns do not have the same rows, so none can be paired with another.")
    line = items[0].line  # a row is spread over the whole file
    return [(line, list(columns)), *((line, [each[row] for each in columns.values()]) for row in first)]
