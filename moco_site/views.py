"""The health check, the error pages, and the markup of forms."""

import sys

from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import DisallowedHost
from django.db import DatabaseError, connection
from django.forms.renderers import TemplatesSetting
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.views.decorators.http import require_safe

from worker.runner import error_message, is_disk_full


@login_not_required
@require_safe
def health(request: HttpRequest) -> HttpResponse:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except DatabaseError:
        return JsonResponse({"status": "the database does not answer"}, status=503)
    return JsonResponse({"status": "ok"})


@require_safe
def api_docs(request: HttpRequest) -> HttpResponse:
    return render(request, "api/docs.html")


def _page(request: HttpRequest, status: int, title: str, message: str) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": message}, status=status)
    context = {"title": title, "message": message}
    if status in (403, 404):
        return render(request, "message.html", context, status=status)
    # Without the request: its host or its session may be what is broken.
    return HttpResponse(render_to_string("message.html", context), status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    message = "The request was malformed or too large."
    if isinstance(exception, DisallowedHost):
        message = "This server does not answer to that name. Add it to MOCO_ALLOWED_HOSTS and restart."
    return _page(request, 400, "Bad request", message)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _page(request, 403, "Not allowed", str(exception) or "Your role does not allow this.")


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    return _page(request, 403, "The form has expired", "Go back, reload the page and send it again.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _page(request, 404, "Not found", "There is nothing at this address, or it is not shared with you.")


def database_busy(request: HttpRequest) -> HttpResponse:
    response = _page(request, 503, "The database is busy", "The database is busy. Try again in a moment.")
    response["Retry-After"] = "5"
    return response


def server_error(request: HttpRequest) -> HttpResponse:
    # Here and not in a middleware, because an upload fills the disk before any view is called.
    error = sys.exception()
    if isinstance(error, Exception) and is_disk_full(error):
        return _page(request, 507, "The server's disk is full", error_message(error))
    return _page(request, 500, "Something went wrong", "The server's log has the details.")


class FormRenderer(TemplatesSetting):
    """Makes `{{ form }}` and `{{ form.field.as_field_group }}` use the site's markup."""

    form_template_name = "forms/form.html"
    field_template_name = "forms/field.html"
