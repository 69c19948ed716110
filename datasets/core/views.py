"""Helpers for the views of pages."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.paginator import Page, Paginator
from django.forms import BaseForm
from django.http import HttpRequest, QueryDict
from django.views.decorators.http import require_http_methods

from moco_common.errors import MocoError

form_page = require_http_methods(["GET", "HEAD", "POST"])


def post_data(request: HttpRequest) -> QueryDict | None:
    """Return the POST data to bind a form to, even if it is empty, or None for another method."""
    return request.POST if request.method == "POST" else None


def paginate(request: HttpRequest, rows: Any, size: int) -> Page:
    return Paginator(rows, size).get_page(request.GET.get("page"))


def parse_id(text: str) -> int:
    """Return the text as a row id, or 0, which no row has, if it is not a valid one."""
    return int(text) if text.isdecimal() and len(text) < 19 else 0


def chart_of(kind: str, title: str, x: str, y: str, points: list[dict[str, Any]]) -> dict[str, Any]:
    """Describe a chart of one series, for the `chart` template tag."""
    return {"type": kind, "title": title, "x": x, "y": y, "series": [{"name": "", "points": points}]}


@contextmanager
def refusal_on(form: BaseForm, field: str | None = None) -> Iterator[None]:
    """Show a service's MocoError as an error of the form, and carry on after the block."""
    try:
        yield
    except MocoError as error:
        form.add_error(field, str(error))
