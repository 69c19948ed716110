"""Long lists of ids to and from the database as one value, which is many times faster than one each."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import BigIntegerField, Func, QuerySet
from django.db.models.expressions import RawSQL


def fetch_ids(rows: QuerySet) -> np.ndarray:
    """Return the ids of a queryset's rows as a sorted array."""
    try:
        select = RawSQL(*rows.order_by().values("id").query.sql_with_params())
    except EmptyResultSet:
        return np.array([], dtype=np.int64)
    return np.sort(fetch_raw_ids(select))


def fetch_raw_ids(select: RawSQL) -> np.ndarray:
    """Return the column `id` of a raw query as an unsorted array."""
    joined = "GROUP_CONCAT(id)" if connection.vendor == "sqlite" else "STRING_AGG(id::text, ',')"
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {joined} FROM ({select.sql}) AS found", select.params)
        return np.fromstring(cursor.fetchone()[0] or "", dtype=np.int64, sep=",")


def id_list(ids: Iterable[int]) -> RawSQL:
    """Return the ids as one SQL parameter for `id__in`, since SQLite limits the number of parameters."""
    listed = json.dumps([int(pk) for pk in ids])
    if connection.vendor == "sqlite":
        return RawSQL("SELECT value FROM json_each(%s)", [listed])
    return RawSQL("SELECT unnest(%s::bigint[])", [f"{{{listed[1:-1]}}}"])


class JsonIds(Func):
    """The ids in a JSON text, for `id__in` in a `Prepared` query, whose values cannot be lists."""

    template = "(SELECT value FROM json_each(%(expressions)s))"
    output_field = BigIntegerField()

    def as_postgresql(self, compiler: Any, connection: Any, **context: Any) -> Any:
        template = "(SELECT json_array_elements_text(%(expressions)s::json)::bigint)"
        return self.as_sql(compiler, connection, template=template, **context)
