"""What every request passes through, and how refusals and faults become responses."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

from django.contrib import messages
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.db import OperationalError, connection
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.deprecation import MiddlewareMixin
from django_htmx.http import HttpResponseClientRedirect
from rest_framework.exceptions import ValidationError
from rest_framework.response import Response
from rest_framework.views import exception_handler

from moco_common.errors import Conflict, MocoError
from moco_site.views import database_busy
from worker.db.locks import announce_writer
from worker.views import referring_page

FAULTS_NAMED = 5
_BUSY = ("database is locked", "deadlock detected")


class SignInRequired(LoginRequiredMiddleware):
    """Signing in leads back to the page that the person was on, which puts back what they had typed."""

    def handle_no_permission(self, request: HttpRequest, view_func: Callable[..., Any]) -> Any:
        if page := request.headers.get("HX-Current-URL"):
            # A polling fragment would otherwise be replaced by the whole sign-in page.
            return HttpResponseClientRedirect(redirect_to_login(_without_host(page)).url)
        if request.method == "POST":  # A form's own address may have no page.
            return redirect_to_login(_without_host(referring_page(request)) or "/")
        return super().handle_no_permission(request, view_func)


def _without_host(url: str) -> str:
    return urlsplit(url)._replace(scheme="", netloc="").geturl()


def is_busy(exception: Exception) -> bool:
    return isinstance(exception, OperationalError) and any(words in str(exception) for words in _BUSY)


class ErrorMessageMiddleware(MiddlewareMixin):
    """Shows an uncaught MocoError on the page that the form came from, and a busy database as a 503."""

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if is_busy(exception):
            return database_busy(request)
        if not isinstance(exception, MocoError):
            return None
        if request.method == "POST" and (back := referring_page(request)):
            messages.error(request, str(exception))
            return HttpResponseClientRedirect(back) if "HX-Request" in request.headers else redirect(back)
        context = {"title": "That did not work", "message": str(exception)}
        return render(request, "message.html", context, status=400)


class WithoutNul(MiddlewareMixin):
    """Drops NUL characters from what pages are sent, because PostgreSQL refuses a query that holds one."""

    def process_view(self, request: HttpRequest, view: Any, args: Any, kwargs: dict[str, Any]) -> None:
        if "\0" in request.path:
            raise Http404
        if request.path.startswith("/api/"):  # its serializers and filters refuse them by name
            return
        for name in ("GET", "POST"):
            sent = getattr(request, name)
            if any("\0" in value for _, values in sent.lists() for value in values):
                setattr(request, name, cleaned := sent.copy())
                for key, values in sent.lists():
                    cleaned.setlist(key, [value.replace("\0", "") for value in values])


def people_first(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    """Make jobs wait while a request waits for SQLite's write lock."""

    def respond(request: HttpRequest) -> HttpResponse:
        with connection.execute_wrapper(announce_writer):
            return get_response(request)

    return respond


def api_error(exception: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(exception, Conflict):
        return Response({"detail": str(exception), **exception.details}, status=409)
    if isinstance(exception, MocoError):
        return Response({"detail": str(exception)}, status=400)
    response = exception_handler(exception, context)
    if response and isinstance(exception, ValidationError):
        by_field = response.data if isinstance(response.data, dict) else {}
        response.data = {**by_field, "detail": " ".join(islice(_faults(exception.detail), FAULTS_NAMED))}
    return response


def _faults(detail: Any, place: str = "") -> Iterator[str]:
    """Yield each message of a serializer's nested errors, after the name of its field."""
    if isinstance(detail, str):
        yield f"{place}: {detail}" if place else detail
        return
    for key, inner in detail.items() if isinstance(detail, dict) else enumerate(detail):
        is_own = key == "non_field_errors" or (isinstance(key, int) and isinstance(inner, str))
        yield from _faults(inner, place if is_own else f"{place}.{key}".lstrip("."))


def forwarded_address(request: HttpRequest) -> str:
    """Return the client's address: the last forwarded one, since a client can forge the others."""
    return (
        request.headers.get("X-Forwarded-For", "").rpartition(",")[2].strip() or request.META["REMOTE_ADDR"]
    )
