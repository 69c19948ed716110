"""Long lists of ids to and from the database as one value, which is many times faster than one each."""

import json
from collections.abc import Iterable

import numpy as np
from django.db import connection
from django.db.models import Aggregate, QuerySet, TextField
from django.db.models.expressions import RawSQL


class _Joined(Aggregate):
    function = "GROUP_CONCAT"
    output_field = TextField()

    def as_postgresql(self, compiler, connection):  # type: ignore[no-untyped-def]
        return self.as_sql(compiler, connection, template="STRING_AGG(%(expressions)s::text, ',')")


def ids_of(rows: QuerySet) -> np.ndarray:
    """In rising order."""
    joined = rows.order_by().aggregate(ids=_Joined("id"))["ids"]
    return np.sort(np.fromstring(joined or "", dtype=np.int64, sep=","))


def among(ids: Iterable[int]) -> RawSQL:
    """For `id__in`. SQLite limits the number of parameters."""
    listed = json.dumps([int(each) for each in ids])
    if connection.vendor == "sqlite":
        return RawSQL("SELECT value FROM json_each(%s)", [listed])
    return RawSQL("SELECT unnest(%s::bigint[])", [f"{{{listed[1:-1]}}}"])
