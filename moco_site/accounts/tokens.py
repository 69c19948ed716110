import hashlib
import secrets

from rest_framework import authentication, exceptions

from datasets.models import User
from moco_site.models import ApiToken


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def create_token(*, user: User) -> str:
    token = secrets.token_hex(24)
    ApiToken.objects.create(user=user, digest=_digest(token), prefix=token[:6])
    return token


class TokenAuthentication(authentication.TokenAuthentication):
    def authenticate_credentials(self, key: str) -> tuple[User, ApiToken]:
        try:
            token = ApiToken.objects.select_related("user").get(digest=_digest(key), user__is_active=True)
        except ApiToken.DoesNotExist:
            raise exceptions.AuthenticationFailed("This token is unknown or was revoked.") from None
        return token.user, token
