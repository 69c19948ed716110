"""Database tables as JSON lines, in a form that SQLite and PostgreSQL both take back."""

import base64
import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice
from typing import Any
from uuid import UUID

from django.apps.registry import Apps
from django.db import connection, models

from moco_site import APPS

_VALUES_A_STATEMENT = 10_000


def stored_models(apps: Apps) -> list[type[models.Model]]:
    """Return the models to back up, which leaves out sessions, failed sign-ins and live workers."""
    return [
        model
        for model in apps.get_models(include_auto_created=True)
        if model._meta.app_label in APPS and model._meta.managed and model._meta.label != "worker.Worker"
    ]


def dump_table(model: type[models.Model]) -> Iterator[bytes]:
    """Yield a JSON line of the field names, then one for each row."""
    names = [field.attname for field in model._meta.concrete_fields]
    yield _line(names)
    yield from map(_line, model._base_manager.order_by("pk").values_list(*names).iterator(2000))


def _line(values: Iterable[Any]) -> bytes:
    return json.dumps(values, default=_as_text, separators=(",", ":")).encode() + b"\n"


def _as_text(value: object) -> str:
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    if isinstance(value, datetime | UUID):
        return str(value)
    raise TypeError(f"A backup cannot hold a {type(value).__name__}.")


def load_table(model: type[models.Model], lines: Iterator[bytes]) -> int:
    """Insert the dumped rows and return their number. Saving models would reset their creation times."""
    by_name = {field.attname: field for field in model._meta.concrete_fields}
    fields = [by_name[name] for name in json.loads(next(lines))]
    quote, count = connection.ops.quote_name, 0
    columns = ", ".join(quote(str(field.column)) for field in fields)
    start = f"INSERT INTO {quote(model._meta.db_table)} ({columns}) VALUES "
    placeholders = f"({', '.join(['%s'] * len(fields))})"
    with connection.cursor() as cursor:
        while rows := [json.loads(line) for line in islice(lines, _VALUES_A_STATEMENT // len(fields))]:
            values = [
                field.get_db_prep_save(field.to_python(value), cursor.db)
                for row in rows
                for field, value in zip(fields, row, strict=True)
            ]
            cursor.execute(start + ", ".join([placeholders] * len(rows)), values)
            count += len(rows)
    return count
