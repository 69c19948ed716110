"""How the API reads a request's body and its Accept header."""

from contextlib import suppress
from typing import Any

from rest_framework.exceptions import NotAcceptable, ParseError
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import JSONParser

from datasets.formats.json_records import deeper_than

MAX_BODY_DEPTH = 64


class ShallowJSONParser(JSONParser):
    """Refuses a body that is nested too deeply to parse or to quote in a message."""

    def parse(self, *args: Any, **kwargs: Any) -> Any:
        with suppress(RecursionError):
            if not deeper_than(body := super().parse(*args, **kwargs), MAX_BODY_DEPTH):
                return body
        raise ParseError(f"The JSON is nested deeper than the limit of {MAX_BODY_DEPTH} levels.")


class AnyAcceptHeader(DefaultContentNegotiation):
    """Lets a client ask for a download by its own type, such as application/zip. Errors stay JSON."""

    def select_renderer(self, request: Any, renderers: Any, format_suffix: str | None = None) -> Any:
        try:
            return super().select_renderer(request, renderers, format_suffix)
        except NotAcceptable:
            return renderers[0], renderers[0].media_type
