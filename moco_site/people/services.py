"""Adding and changing people, their API tokens, and the one-time links that stand in for email."""

import hashlib
import secrets
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from typing import Any

from axes.utils import reset as forget_failed_sign_ins
from django.contrib.auth.password_validation import validate_password
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.core.exceptions import ValidationError
from django.db import OperationalError, transaction
from django.db.models import F, Max, QuerySet
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.http import urlsafe_base64_encode
from rest_framework import authentication, exceptions

from datasets.models import Dataset, Role, User
from moco_common.errors import MocoError
from moco_site.models import ApiToken
from worker.db.prepared import Prepared

TOKEN_DAYS = 365
MAX_TOKEN_DAYS = 36_500
LAST_USE_PRECISION = timedelta(minutes=1)  # so that most requests write nothing


def has_admin() -> bool:
    return User.objects.filter(role=Role.ADMIN, is_active=True).exists()


def setup_token() -> str:
    """Return the token for the page that creates the first admin.

    It changes with each new account, so a used link stays void if the site later loses its last admin.
    """
    newest = User.objects.aggregate(newest=Max("id"))["newest"] or 0
    return salted_hmac("first admin", str(newest), algorithm="sha256").hexdigest()[:32]


class PasswordLinks(PasswordResetTokenGenerator):
    def _make_hash_value(self, user: Any, timestamp: int) -> str:
        return super()._make_hash_value(user, timestamp) + (
            f":{user.link_number}" if user.link_number else ""
        )


def password_link(user: User) -> str:
    """Return the path at which the user chooses a password. It works once, and voids earlier links."""
    if not user.is_active:
        raise MocoError(f"{user} cannot sign in, so a link would not help. Turn on “Can sign in” first.")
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
    finish_reset(user=user)


def finish_reset(*, user: User) -> None:
    """Lift a lock-out, and end the API tokens, which whoever had the old password could have made."""
    forget_failed_sign_ins(username=user.username)
    user.tokens.all().delete()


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


def create_token(*, user: User, days: int = TOKEN_DAYS) -> str:
    """Return a new token that expires after `days`, or never if that is 0."""
    if not 0 <= days <= MAX_TOKEN_DAYS:
        raise MocoError(f"A token lasts from 1 to {MAX_TOKEN_DAYS:,} days, or for ever with 0.")
    token = secrets.token_hex(24)
    expires_at = timezone.now() + timedelta(days=days) if days else None
    ApiToken.objects.create(user=user, digest=_digest(token), prefix=token[:6], expires_at=expires_at)
    return token


@Prepared
def _owner(digest: str) -> QuerySet[User]:
    owners = User.objects.filter(is_active=True, tokens__digest=digest)
    return owners.annotate(expires_at=F("tokens__expires_at"), last_used_at=F("tokens__last_used_at"))


class TokenAuthentication(authentication.TokenAuthentication):
    def authenticate_credentials(self, key: str) -> tuple[User, None]:
        digest = _digest(key)
        user = _owner.first(digest=digest)
        if user is None:
            raise exceptions.AuthenticationFailed("This token is unknown or was revoked.")
        now = timezone.now()
        expires_at = vars(user)["expires_at"]
        if expires_at and expires_at <= now:
            raise exceptions.AuthenticationFailed(
                "This token has expired. Make another on your account page."
            )
        last_used_at = vars(user)["last_used_at"]
        if not last_used_at or now - last_used_at > LAST_USE_PRECISION:
            with suppress(OperationalError):  # A busy or full database must not refuse a request that reads.
                ApiToken.objects.filter(digest=digest).update(last_used_at=now)
        return user, None
