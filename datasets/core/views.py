"""Helpers for the views of pages."""

from typing import Any

from django.core.paginator import Page, Paginator
from django.http import HttpRequest, QueryDict
from django.views.decorators.http import require_http_methods

form_page = require_http_methods(["GET", "HEAD", "POST"])


def post_data(request: HttpRequest) -> QueryDict | None:
    """Return the POST data to bind a form to, even if it is empty, or None for another method."""
    return request.POST if request.method == "POST" else None


def paginate(request: HttpRequest, rows: Any, size: int) -> Page:
    return Paginator(rows, size).get_page(request.GET.get("page"))


def parse_id(text: str) -> int:
    """Return the text as a row id, or 0, which no row has, if it is not a valid one."""
    return int(text) if text.isdecimal() and len(text) < 19 else 0
