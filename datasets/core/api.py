"""Helpers for the views of the API."""

import math
from contextlib import suppress
from typing import Any

from rest_framework import pagination, serializers
from rest_framework.exceptions import ParseError
from rest_framework.parsers import JSONParser
from rest_framework.request import Request

from datasets.formats.json_records import deeper_than

MAX_BODY_DEPTH = 64


class IdCursorPagination(pagination.CursorPagination):
    ordering = "id"
    page_size = 50
    page_size_query_param = "page_size"
    max_page_size = 500


class FiniteFloatField(serializers.FloatField):
    def to_internal_value(self, data: Any) -> float:
        if not math.isfinite(number := super().to_internal_value(data)):
            self.fail("invalid")
        return number


def validate_request(serializer_class: type[serializers.Serializer], request: Request) -> dict[str, Any]:
    serializer = serializer_class(data=request.data)
    serializer.is_valid(raise_exception=True)
    return dict(serializer.validated_data)


class ShallowJSONParser(JSONParser):
    """Refuses a body that is nested too deeply to parse or to quote in a message."""

    def parse(self, *args: Any, **kwargs: Any) -> Any:
        with suppress(RecursionError):
            if not deeper_than(body := super().parse(*args, **kwargs), MAX_BODY_DEPTH):
                return body
        raise ParseError(f"The JSON is nested deeper than the limit of {MAX_BODY_DEPTH} levels.")
