import hashlib
import secrets

from django.db.models import QuerySet
from rest_framework import authentication, exceptions

from datasets.models import User
from moco_site.models import ApiToken
from worker.db.prepared import Prepared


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
