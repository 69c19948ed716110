import secrets

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from datasets.core.permissions import admin_page
from moco_common.errors import MocoError
from moco_site.models import Identity
from moco_site.people.views import BACKEND
from moco_site.sso import provider, services

_PAGES = "pages after sign-in"  # in the session, by each trip's state, since several tabs can be on one
KEPT_TRIPS = 10


@login_not_required
@require_GET
@never_cache
def start(request: HttpRequest) -> HttpResponse:
    """It is a link and not a form, because the content security policy keeps forms from leaving the site."""
    page = request.GET.get("next", "")
    if not url_has_allowed_host_and_scheme(page, allowed_hosts=None):
        page = reverse("home")
    state = secrets.token_urlsafe(24)
    earlier = list(request.session.get(_PAGES, {}).items())[-KEPT_TRIPS:]
    request.session[_PAGES] = dict([*earlier, (state, page)])
    path = reverse("sso-return")
    return_address = (
        settings.MOCO_PUBLIC_URL + path if settings.MOCO_PUBLIC_URL else request.build_absolute_uri(path)
    )
    try:
        return provider.start_trip(request, return_address, state)
    except MocoError as error:
        return _refuse(request, error, page)


@login_not_required
@require_GET
@never_cache
def come_back(request: HttpRequest) -> HttpResponse:
    page = request.session.get(_PAGES, {}).get(request.GET.get("state"), reverse("home"))
    try:
        user = services.account_for(provider.finish_trip(request))
    except MocoError as error:
        return _refuse(request, error, page)
    login(request, user, BACKEND)
    return redirect(page)


def _refuse(request: HttpRequest, error: MocoError, page: str) -> HttpResponse:
    messages.error(request, str(error))
    return redirect("login") if page == reverse("home") else redirect_to_login(page)


@admin_page
@require_POST
def admit(request: HttpRequest, identity_id: int) -> HttpResponse:
    user = services.admit(identity=get_object_or_404(Identity, pk=identity_id))
    messages.success(request, f"{user} can now sign in. Choose their role and datasets here.")
    return redirect("person", user.pk)
