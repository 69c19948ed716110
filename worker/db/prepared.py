"""Queries that are compiled once, for the few requests that run all day.

A claim and its submit make twenty queries, and with the plain ORM they take over twice the processor time.
On SQLite most of them run while everyone else waits for the write lock.
"""

from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import Any, Generic, TypeVar

from django.db import connection
from django.db.models import Expression, Field, Model, QuerySet

Row = TypeVar("Row", bound=Model)
Value = int | str | datetime


class _Placeholder(Expression):
    def __init__(self, name: str) -> None:
        super().__init__(output_field=Field())
        self.name = name

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        return "%s", (self,)


class _Compiled(Generic[Row]):
    def __init__(self, queryset: QuerySet[Row]) -> None:
        self.model = queryset.model
        self.compiler = queryset.query.get_compiler(queryset.db)
        self.sql, self.params = self.compiler.as_sql()
        columns = [column for column, _, _ in self.compiler.select]
        self.converters = self.compiler.get_converters(columns)
        self.annotations = list(queryset.query.annotation_select)  # they come after the model's own fields
        self.names = [column.target.attname for column in columns[: len(columns) - len(self.annotations)]]

    def execute(self, values: dict[str, Value]) -> list[Row]:
        params = [
            _adapted(values[param.name]) if isinstance(param, _Placeholder) else param
            for param in self.params
        ]
        with connection.cursor() as cursor:
            cursor.execute(self.sql, params)
            rows = cursor.fetchall()
        found = []
        own = len(self.names)
        for row in self.compiler.apply_converters(rows, self.converters):
            found.append(self.model.from_db(connection.alias, self.names, row[:own]))
            vars(found[-1]).update(zip(self.annotations, row[own:], strict=True))
        return found


class Prepared(Generic[Row]):
    """Decorates a function that builds a queryset. Calling it then gives a list of the rows.

    Keyword arguments are values for filters: the function gets placeholders for them. Positional ones are
    flags that it may branch on. `select_related` and `values` are not supported; `only` is.
    """

    def __init__(self, build: Callable[..., QuerySet[Row]]) -> None:
        @cache
        def compiled(flags: tuple[bool, ...], names: tuple[str, ...]) -> _Compiled[Row]:
            return _Compiled(build(*flags, **{name: _Placeholder(name) for name in names}))

        self._compiled = compiled

    def __call__(self, *flags: bool, **values: Value) -> list[Row]:
        return self._compiled(flags, tuple(values)).execute(values)

    def first(self, *flags: bool, **values: Value) -> Row | None:
        return next(iter(self(*flags, **values)), None)


def _adapted(value: Value) -> Any:
    return connection.ops.adapt_datetimefield_value(value) if isinstance(value, datetime) else value
