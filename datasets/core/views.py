"""What the pages' views share."""

from typing import Any

from django.core.paginator import Page, Paginator
from django.http import HttpRequest, QueryDict
from django.views.decorators.http import require_http_methods

form_page = require_http_methods(["GET", "HEAD", "POST"])


def post_data(request: HttpRequest) -> QueryDict | None:
    """A form's data. An empty POST binds the form too, so that it shows what is missing."""
    return request.POST if request.method == "POST" else None


def paginate(request: HttpRequest, rows: Any, size: int) -> Page:
    return Paginator(rows, size).get_page(request.GET.get("page"))


def parse_id(text: str) -> int:
    """0, which no row has, for what is not a number that a database can hold."""
    return int(text) if text.isdecimal() and len(text) < 19 else 0
