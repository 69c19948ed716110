from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth import views as auth_views
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import PasswordChangeForm
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse_lazy
from django.utils.crypto import constant_time_compare
from django.views.decorators.http import require_POST

from datasets.core.permissions import admin_page, current_user
from datasets.core.views import post_data, refusal_on
from datasets.models import Role, User
from moco_site.people import services
from moco_site.people.forms import FirstAdminForm, NewPersonForm, PersonForm, TokenForm
from moco_site.people.services import create_token
from moco_site.sso.services import waiting_identities

BACKEND = "django.contrib.auth.backends.ModelBackend"
WAITING_SHOWN = 50


def _provider_name() -> str:
    return settings.MOCO_OIDC_NAME if settings.MOCO_OIDC_ISSUER else ""


class SignIn(auth_views.LoginView):
    template_name = "people/login.html"
    extra_context = {"has_admin": services.has_admin, "provider": _provider_name}


class ChoosePassword(auth_views.PasswordResetConfirmView):
    template_name = "people/choose_password.html"
    success_url = reverse_lazy("home")
    token_generator = services.PasswordLinks()
    post_reset_login = True
    post_reset_login_backend = BACKEND

    def form_valid(self, form: Any) -> HttpResponse:
        services.finish_reset(user=form.user)
        return super().form_valid(form)


@login_not_required
@transaction.atomic
def first_admin(request: HttpRequest, token: str) -> HttpResponse:
    if services.has_admin() or not constant_time_compare(token, services.setup_token()):
        advice = "Sign in with your name and password."
        if not services.has_admin():
            advice = "Start the server again, and open the link that it prints."
        context = {"title": "This link is no longer valid", "message": advice}
        return render(request, "message.html", context, status=404)
    form = FirstAdminForm(post_data(request))
    if form.is_valid():
        name = form.cleaned_data["username"]
        password = form.cleaned_data["password"]
        with refusal_on(form):
            login(request, services.create_user(name=name, role=Role.ADMIN, password=password), BACKEND)
            return redirect("home")
    return render(request, "people/first_admin.html", {"form": form})


@admin_page
def people_list(request: HttpRequest) -> HttpResponse:
    form = NewPersonForm(post_data(request))
    if form.is_valid():
        values = form.cleaned_data
        with refusal_on(form):
            user = services.create_user(
                name=values["username"],
                role=values["role"],
                password=values["password"] or None,
                datasets=values["datasets"],
            )
            if not values["password"]:
                return _show_password_link(request, user)
            messages.success(request, f"Added {user}.")
            return redirect("people")
    everyone = User.objects.order_by("username").prefetch_related("datasets")
    return render(
        request,
        "people/people.html",
        {
            "form": form,
            "people": everyone,
            "waiting": waiting_identities()[:WAITING_SHOWN],
            "provider": _provider_name(),
        },
    )


@admin_page
def person_detail(request: HttpRequest, user_id: int) -> HttpResponse:
    user = get_object_or_404(User, pk=user_id)
    initial = {"role": user.role, "is_active": user.is_active, "datasets": user.datasets.all()}
    form = PersonForm(post_data(request), initial=initial)
    if form.is_valid():
        services.update_user(user=user, **form.cleaned_data)
        messages.success(request, f"Saved {user}.")
        return redirect("people" if user != request.user else "home")
    return render(request, "people/person.html", {"form": form, "person": user, "provider": _provider_name()})


@admin_page
@require_POST
def password_reset(request: HttpRequest, user_id: int) -> HttpResponse:
    return _show_password_link(request, get_object_or_404(User, pk=user_id))


def _show_password_link(request: HttpRequest, user: User) -> HttpResponse:
    link = request.build_absolute_uri(services.password_link(user))
    return render(request, "people/password_link.html", {"person": user, "link": link})


def account(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    wants_token = "new_token" in request.POST
    form = PasswordChangeForm(user, None if wants_token else request.POST or None)
    form.fields["old_password"].widget.attrs.pop("autofocus")
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        messages.success(request, "Your password is changed.")
        return redirect("account")
    token_form = TokenForm(request.POST if wants_token else None)
    token = create_token(user=user, **token_form.cleaned_data) if token_form.is_valid() else None
    context = {"form": form, "token_form": token_form, "new_token": token, "person": user}
    return render(request, "people/account.html", context)


@require_POST
def revoke_token(request: HttpRequest, token_id: int) -> HttpResponse:
    user = current_user(request)
    token = services.revoke_token(user=user, token_id=token_id)
    messages.success(request, "The token is revoked.")
    return redirect("account") if token.user == user else redirect("person", token.user_id)
