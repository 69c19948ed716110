"""Adding and changing people, their API tokens, and the one-time links that stand in for email."""

import hashlib
import secrets
from collections.abc import Iterable
from typing import Any

from axes.utils import reset as forget_failed_sign_ins
from django.contrib.auth.password_validation import validate_password
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F, QuerySet
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.crypto import salted_hmac
from django.utils.http import urlsafe_base64_encode
from rest_framework import authentication, exceptions

from datasets.models import Dataset, Role, User
from moco_common.errors import MocoError
from moco_site.models import ApiToken
from worker.db.prepared import Prepared


def has_admin() -> bool:
    return User.objects.filter(role=Role.ADMIN, is_active=True).exists()


def setup_token() -> str:
    """Return the token for the page that creates the first admin. It is void once there is one."""
    return salted_hmac("first admin", "", algorithm="sha256").hexdigest()[:32]


class PasswordLinks(PasswordResetTokenGenerator):
    def _make_hash_value(self, user: Any, timestamp: int) -> str:
        return super()._make_hash_value(user, timestamp) + (
            f":{user.link_number}" if user.link_number else ""
        )


def password_link(user: User) -> str:
    """Return the path at which the user chooses a password. It works once, and voids earlier links."""
    User.objects.filter(pk=user.pk).update(link_number=F("link_number") + 1)
    user.refresh_from_db()
    user_id = urlsafe_base64_encode(str(user.pk).encode())
    return reverse("password-choose", args=[user_id, PasswordLinks().make_token(user)])


@transaction.atomic
def create_user(
    *, name: str, role: str, password: str | None = None, datasets: Iterable[Dataset] = ()
) -> User:
    user = User(username=User.normalize_username(name), role=role)
    if User.objects.filter(username__iexact=user.username).exists():
        raise MocoError(f"There is already a person named {name}.")
    user.set_unusable_password()
    try:
        user.full_clean()
    except ValidationError as error:
        raise MocoError(" ".join(error.messages)) from error
    user.save()
    user.datasets.set(datasets)
    if password is not None:
        set_password(user=user, password=password)
    return user


def set_password(*, user: User, password: str) -> None:
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise MocoError(" ".join(error.messages)) from error
    user.set_password(password)
    user.save(update_fields=["password"])
    forget_failed_sign_ins(username=user.username)


@transaction.atomic
def update_user(*, user: User, role: str, is_active: bool, datasets: Iterable[Dataset]) -> None:
    # The lock stops two admins from demoting each other at the same moment.
    admins = list(User.objects.select_for_update().filter(role=Role.ADMIN, is_active=True))
    if admins == [user] and not (role == Role.ADMIN and is_active):
        raise MocoError(f"{user} is the only admin. Make someone else an admin first.")
    row = User.objects.filter(pk=user.pk)
    # Nothing from before a person was switched off works when they are switched on again.
    if row.exclude(is_active=is_active).update(
        session_number=F("session_number") + 1, link_number=F("link_number") + 1
    ):
        user.tokens.all().delete()
    row.update(role=role, is_active=is_active)
    user.datasets.set(datasets)


def revoke_token(*, user: User, token_id: int) -> ApiToken:
    """Delete one of the user's API tokens and return it. An admin may delete anyone's."""
    token = get_object_or_404(ApiToken.objects.all() if user.is_admin else user.tokens.all(), pk=token_id)
    token.delete()
    return token


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def create_token(*, user: User) -> str:
    token = secrets.token_hex(24)
    ApiToken.objects.create(user=user, digest=_digest(token), prefix=token[:6])
    return token


@Prepared
def _owner(digest: str) -> QuerySet[User]:
    return User.objects.filter(is_active=True, pk__in=ApiToken.objects.filter(digest=digest).values("user"))


class TokenAuthentication(authentication.TokenAuthentication):
    def authenticate_credentials(self, key: str) -> tuple[User, None]:
        if user := _owner.first(digest=_digest(key)):
            return user, None
        raise exceptions.AuthenticationFailed("This token is unknown or was revoked.")
