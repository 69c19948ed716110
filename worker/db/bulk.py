"""Writes many rows without the model instances and CASE expressions of bulk_create and bulk_update."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from django.db import connection, models
from django.utils import timezone

_VALUES_PER_STATEMENT = 30_000  # SQLite takes 32,766


def insert_rows(model: type[models.Model], columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Insert rows of strings, numbers and None for `columns`. The other fields get their defaults."""
    others = [f for f in model._meta.concrete_fields if not f.primary_key and f.attname not in columns]
    defaults = [
        field.get_db_prep_save(
            timezone.now() if getattr(field, "auto_now_add", False) else field.get_default(), connection
        )
        for field in others
    ]
    quote = connection.ops.quote_name
    column_of = {field.attname: field.column or field.attname for field in model._meta.concrete_fields}
    names = [column_of[name] for name in (*columns, *(field.attname for field in others))]
    start = f"INSERT INTO {quote(model._meta.db_table)} ({', '.join(map(quote, names))})"
    with connection.cursor() as cursor:
        for first in range(0, len(rows), size := _VALUES_PER_STATEMENT // len(names)):
            batch = rows[first : first + size]
            if connection.vendor == "sqlite":
                # The defaults are sent once. PostgreSQL would not know the types of such a list's values.
                source = f"SELECT *{', %s' * len(defaults)} FROM ({_values(len(batch), len(columns))})"
                cursor.execute(f"{start} {source}", [*defaults, *chain.from_iterable(batch)])
            else:
                values = [value for row in batch for value in (*row, *defaults)]
                cursor.execute(f"{start} {_values(len(batch), len(names))}", values)


def _values(rows: int, columns: int) -> str:
    return "VALUES " + ",".join([f"({','.join(['%s'] * columns)})"] * rows)


def update_rows(model: type[models.Model], columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Update rows, each given as the values for `columns` followed by the primary key."""
    quote = connection.ops.quote_name
    assignments = ", ".join(f"{quote(column)} = %s" for column in columns)
    with connection.cursor() as cursor:
        cursor.executemany(f"UPDATE {quote(model._meta.db_table)} SET {assignments} WHERE id = %s", rows)
