"""The trip to an OpenID Connect provider and back. Authlib checks the state, the nonce and the signature."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from moco_common.errors import MocoError

logger = logging.getLogger(__name__)
TIMEOUT_SECONDS = 10


class Person(NamedTuple):
    """Who the provider says has signed in. Only the issuer and the subject identify them."""

    issuer: str
    subject: str
    name: str
    email: str
    groups: list[str]


def start_trip(request: HttpRequest, return_address: str, state: str) -> HttpResponse:
    """Return the redirect to the provider's sign-in page."""
    with _plain_errors():
        return _client().authorize_redirect(request, return_address, state=state)


def finish_trip(request: HttpRequest) -> Person:
    """Exchange the code that the provider sent back for the person."""
    with _plain_errors():
        client = _client()
        token = client.authorize_access_token(request)
        if "userinfo" not in token:
            raise MocoError(
                f"{settings.MOCO_OIDC_NAME} did not say who you are. MOCO_OIDC_SCOPES needs openid."
            )
        claims = dict(token["userinfo"])
        # Many providers keep names and groups out of the signed token, and give them on request.
        if client.server_metadata.get("userinfo_endpoint"):
            more = client.userinfo(token=token)
            if more.get("sub") == claims["sub"]:
                claims = {**more, **claims}
    groups = claims.get(settings.MOCO_OIDC_GROUPS_CLAIM) or []
    email = str(claims.get("email") or "")
    name = str(claims.get("preferred_username") or email.partition("@")[0] or claims.get("name") or "")
    listed = groups if isinstance(groups, list) else [groups]
    return Person(claims["iss"], str(claims["sub"]), name, email, [str(group) for group in listed])


def _client() -> Any:
    # Imported here, so that a site without a provider does not carry it in memory.
    from authlib.integrations.django_client import OAuth

    issuer = settings.MOCO_OIDC_ISSUER.rstrip("/")
    if not issuer:
        raise MocoError("This site has only local accounts.")
    client = OAuth().register(
        "provider",
        client_id=settings.MOCO_OIDC_CLIENT_ID,
        client_secret=settings.MOCO_OIDC_CLIENT_SECRET or None,
        server_metadata_url=f"{issuer}/.well-known/openid-configuration",
        client_kwargs={
            "scope": settings.MOCO_OIDC_SCOPES,
            "code_challenge_method": "S256",
            "default_timeout": TIMEOUT_SECONDS,
        },
    )
    stated = str(client.load_server_metadata().get("issuer"))
    if stated.rstrip("/") != issuer:
        raise MocoError(f"The provider calls itself {stated}, but MOCO_OIDC_ISSUER is {issuer}.")
    return client


@contextmanager
def _plain_errors() -> Iterator[None]:
    from authlib.common.errors import AuthlibBaseError
    from joserfc.errors import JoseError
    from requests import RequestException

    name = settings.MOCO_OIDC_NAME
    try:
        yield
    except RequestException as error:
        logger.warning("The sign-in provider cannot be reached: %s", error)
        raise MocoError(f"{name} does not answer. Try again later. Local accounts still work.") from error
    except (AuthlibBaseError, JoseError) as error:
        logger.warning("A sign-in through the provider failed: %r", str(error))
        reasons = {
            "mismatching_state": "That sign-in was not started in this browser, or is over. Try again.",
            "invalid_grant": "That sign-in took too long, or was used before. Try again.",
            "access_denied": f"The sign-in was cancelled at {name}.",
        }
        other = f"{name} did not sign you in. The server's log says why."
        raise MocoError(reasons.get(error.error or "", other)) from error
