"""Makes every form safe to send twice.

Django masks the CSRF token anew for each page, so two requests with the same token, address and values are
one form sent twice. The first is carried out, and the second gets its answer. API requests, htmx requests
and scripts that send the token in a header are left alone.
"""

import json
import time
from collections.abc import Callable
from datetime import timedelta
from hashlib import sha256
from typing import Any

from django.contrib import messages
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.deprecation import MiddlewareMixin

from moco_site.middleware import is_busy
from moco_site.models import SentForm
from moco_site.views import database_busy
from worker.views import referring_page

REMEMBERED = timedelta(minutes=10)
WAIT_SECONDS = 60
RECEIPT_COOKIE = "moco_saved"
RECEIPT_LENGTH = 16
REPEATED = "That form was sent twice, and was carried out once."
UNFINISHED = "That form was already sent, and has no answer yet. Check what it did before you send it again."
SHOWN_ONCE = "Its result is a secret that is shown only once. If you did not see it, make another."


class RepeatedFormMiddleware(MiddlewareMixin):
    def process_view(self, request: HttpRequest, view: Callable[..., Any], *_: Any) -> HttpResponse | None:
        if getattr(view, "csrf_exempt", False) or not _is_page_form(request):
            return None
        try:
            return self._answer_if_repeated(request)
        except OperationalError as error:  # Django gives `process_exception` only the errors of views.
            if is_busy(error):
                return database_busy(request)
            raise

    def _answer_if_repeated(self, request: HttpRequest) -> HttpResponse | None:
        SentForm.objects.filter(created_at__lt=timezone.now() - REMEMBERED).delete()
        digest = _digest(request)
        deadline = time.monotonic() + WAIT_SECONDS
        while time.monotonic() < deadline:
            sent, is_first = SentForm.objects.get_or_create(digest=digest)
            if is_first:
                vars(request)["sent_form"] = sent, len(_messages(request))
                return None
            if sent.location:
                return _with_receipt(request, _replay(request, sent))
            time.sleep(0.05)
        messages.warning(request, UNFINISHED)
        return redirect(referring_page(request) or "home")

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if "sent_form" in vars(request):
            try:
                self._remember(request, response)
            except OperationalError as error:  # The answer still says what the form did, so it must arrive.
                if not is_busy(error):
                    raise
        return response

    def _remember(self, request: HttpRequest, response: HttpResponse) -> None:
        sent, earlier = vars(request)["sent_form"]
        row = SentForm.objects.filter(pk=sent.pk)
        said = _messages(request)[earlier:]
        if "Location" in response and all(level != messages.ERROR for level, _ in said):
            _with_receipt(request, response)
            row.update(location=response["Location"], messages=said)
        elif b"data-shown-once" in getattr(response, "content", b""):
            _with_receipt(request, response)
            back = referring_page(request) or "home"
            row.update(location=back, messages=[[messages.WARNING, SHOWN_ONCE]])
        else:  # The form was refused or only showed something, so it may be sent again.
            row.delete()


def _with_receipt(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    """Name the form that was carried out by the start of its token's mask, so that its drafts are dropped."""
    receipt = request.POST["csrfmiddlewaretoken"][:RECEIPT_LENGTH]
    response.set_cookie(RECEIPT_COOKIE, receipt, samesite="Lax", secure=request.is_secure())
    return response


def _is_page_form(request: HttpRequest) -> bool:
    return (
        request.method == "POST"
        and "HX-Request" not in request.headers
        and len(request.POST.get("csrfmiddlewaretoken", "")) == CSRF_TOKEN_LENGTH
        and request.user.is_authenticated
    )


def _digest(request: HttpRequest) -> str:
    """Return a hash of the sender, address, values and files. It is keyed, as a value may be a password."""
    files = sha256()
    for field in request.FILES:
        for file in request.FILES.getlist(field):
            files.update(json.dumps([field, file.name, file.size]).encode())
            for chunk in file.chunks():
                files.update(chunk)
            file.seek(0)
    parts = [request.user.pk, request.get_full_path(), list(request.POST.lists()), files.hexdigest()]
    return salted_hmac("sent form", json.dumps(parts), algorithm="sha256").hexdigest()


def _messages(request: HttpRequest) -> list[list[Any]]:
    """Return the messages that wait for the next page, and leave them waiting."""
    storage: Any = messages.get_messages(request)
    was_used = storage.used
    waiting = [[message.level, str(message)] for message in storage]
    storage.used = was_used
    return waiting


def _replay(request: HttpRequest, sent: SentForm) -> HttpResponse:
    # A browser drops the first answer when it sends the form again, and the messages in its cookie with it.
    waiting = _messages(request)
    for level, text in [(messages.INFO, REPEATED), *sent.messages]:
        if [level, text] not in waiting:
            messages.add_message(request, level, text)
    return redirect(sent.location)
