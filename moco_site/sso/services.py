"""Which account a person from the provider gets, and with what rights."""

import re

from django.conf import settings
from django.db import transaction
from django.db.models import F, QuerySet

from datasets.models import Dataset, Role, User
from moco_common.errors import MocoError
from moco_common.text import storable
from moco_site.models import Identity
from moco_site.people.services import create_user
from moco_site.sso.grants import Grant
from moco_site.sso.provider import Person

MAX_NAME_LENGTH = 100


def account_for(person: Person) -> User:
    """Return the account to sign in, with what their groups now give. Raise MocoError if they stay out."""
    with transaction.atomic():
        described = {"name": storable(person.name), "email": storable(person.email)}
        identity, _ = Identity.objects.update_or_create(
            issuer=person.issuer, subject=storable(person.subject), defaults=described
        )
        grants = [grant for grant in settings.MOCO_OIDC_GROUPS if grant.group in person.groups]
        if identity.user is None or identity.user.is_active:
            _apply_grants(identity, grants)

    # These are raised after the commit, so that a stranger is listed and lost rights stay lost.
    if identity.user and not identity.user.is_active:
        raise MocoError("Your account here is switched off. Only an admin can switch it on again.")
    if identity.user is None or not (grants or identity.is_admitted):
        raise MocoError(
            f"{settings.MOCO_OIDC_NAME} knows you, but you have no access here. "
            "An admin can admit you on the People page."
        )
    return identity.user


def _apply_grants(identity: Identity, grants: list[Grant]) -> None:
    """Give what the groups give, and take back what they gave last time and no longer do."""
    if not grants and not identity.granted_role:
        return
    role = max((grant.role for grant in grants), key=Role.values.index, default="")
    user = identity.user or create_user(name=_free_name(identity.name), role=role)
    user.role = role or Role.ANNOTATOR
    user.save(update_fields=["role"])

    # A person has one role. Where it was given for some datasets only, it must not spread to the others.
    is_general = any(grant.role == role and not grant.datasets for grant in grants)
    slugs = {slug for grant in grants if is_general or grant.role == role for slug in grant.datasets}
    datasets = set(Dataset.objects.filter(slug__in=slugs).values_list("id", flat=True))
    by_hand = set(user.datasets.values_list("id", flat=True)) - set(identity.granted_datasets)
    user.datasets.set(by_hand | datasets)
    if not (grants or identity.is_admitted):
        User.objects.filter(pk=user.pk).update(session_number=F("session_number") + 1)
        user.tokens.all().delete()

    identity.user = user
    identity.granted_role = role
    identity.granted_datasets = sorted(datasets - by_hand)
    identity.save()


@transaction.atomic
def admit(*, identity: Identity) -> User:
    """Let someone in whom no group does. They start as an annotator with no dataset."""
    identity = Identity.objects.select_for_update().get(pk=identity.pk)
    identity.user = identity.user or create_user(name=_free_name(identity.name), role=Role.ANNOTATOR)
    identity.is_admitted = True
    identity.save()
    return identity.user


def waiting_identities() -> QuerySet[Identity]:
    """Return those who have signed in at the provider, and whom no group and no admin lets in."""
    return Identity.objects.filter(granted_role="", is_admitted=False).order_by("-seen_at")


def _free_name(wanted: str) -> str:
    """A name that is taken gets a number. Its owner's account is never handed over."""
    stem = (
        re.sub(r"[^\w.@+-]+", "-", User.normalize_username(wanted)).strip("-")[:MAX_NAME_LENGTH] or "person"
    )
    name = stem
    number = 1
    while User.objects.filter(username__iexact=name).exists():
        number += 1
        name = f"{stem}-{number}"
    return name
