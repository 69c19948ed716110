"""Taking, keeping and giving back claims. Locks go in one order: person, image, then the rest."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import connection, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from datasets.claims.selectors.claims import open_claims_on, suggestions_for, undeleted_captions_of
from datasets.claims.selectors.queue import NoWork, next_image, next_returned_caption, no_work_reason
from datasets.claims.selectors.withdrawals import withdrawals
from datasets.claims.services.attention import set_check_if_due
from datasets.comments.services import add_comment
from datasets.core import slots
from datasets.core.captions import dedupe_key
from datasets.core.claims import end_claims
from datasets.core.languages import looks_english
from datasets.core.selectors import team_members
from datasets.core.suggestions import MAX_SUGGESTIONS, Offer, as_offer, readable_offers
from datasets.edits.captions import revise_caption
from datasets.formats.values import VISIBLE
from datasets.models import Assignment, Caption, Claim, Comment, Dataset, Flag, Image, User
from moco_common.errors import MocoError
from worker.db.prepared import Prepared


@Prepared
def _own_or_expired(dataset: int, user: int, now: datetime) -> QuerySet[Claim]:
    wanted = Q(user=user) | Q(expires_at__lt=now)
    return Claim.objects.filter(wanted, dataset=dataset, state=Claim.State.OPEN).only("expires_at")


def claim_next(*, dataset: Dataset, user: User) -> Claim | NoWork:
    now = timezone.now()
    expiries = [claim.expires_at for claim in _own_or_expired(dataset=dataset.pk, user=user.pk, now=now)]
    if any(expiry < now for expiry in expiries):
        end_claims(claims=dataset.claims.filter(expires_at__lt=now))
    if sum(expiry >= now for expiry in expiries) >= settings.MOCO_MAX_OPEN_CLAIMS:
        return NoWork.LIMIT
    claim = _claim(dataset, user)
    if claim is None and any([_end_withdrawn_claims(dataset), _free_abandoned_work(dataset)]):
        claim = _claim(dataset, user)
    if claim is None:
        return no_work_reason(dataset, user)
    set_check_if_due(claim)
    return claim


def _claim(dataset: Dataset, user: User) -> Claim | None:
    values = {"dataset": dataset, "user": user, "expires_at": _expiry(dataset)}
    while True:
        with transaction.atomic():
            lock_user(user)
            if caption := next_returned_caption(dataset, user):
                return Claim.objects.create(image=caption.image, caption=caption, is_rework=True, **values)
            image = next_image(dataset, user)
            if image is None:
                return None
            if slots.take(image.pk):  # if not, someone else was first, and we look again
                offer = _rank_suggestions(dataset, image)
                had_help = image.split not in dataset.blind_splits
                return Claim.objects.create(image=image, suggestions=offer, had_help=had_help, **values)


def lock_user(user: User) -> None:
    """Lock the user's row, so that two of their requests run one after the other."""
    if connection.features.has_select_for_update:
        _locked_user(pk=user.pk)


@Prepared
def _locked_user(pk: int) -> QuerySet[User]:
    return User.objects.filter(pk=pk).select_for_update(no_key=True).only("id")


def _expiry(dataset: Dataset) -> datetime:
    return timezone.now() + timedelta(minutes=dataset.claim_minutes)


def _rank_suggestions(dataset: Dataset, image: Image) -> list[dict[str, Any]]:
    """The image's suggestions, with those that another slot began from marked `taken` and put last."""
    if image.split in dataset.blind_splits:
        return []
    suggestions = suggestions_for(image=image.pk)
    written = set()
    taken = set()
    if suggestions and (image.caption_count or dataset.captions_per_image > 1):
        for caption in undeleted_captions_of(image=image.pk):
            written.add(dedupe_key(caption.text))
            taken.add(dedupe_key(caption.suggestion_text))
        for claim in open_claims_on(image=image.pk):
            taken.update(dedupe_key(offer["text"]) for offer in claim.suggestions[:1])
    different: dict[str, Offer] = {}
    suitable = [
        suggestion for suggestion in suggestions if dataset.is_english or not looks_english(suggestion.text)
    ]
    for offer in readable_offers([as_offer(suggestion) for suggestion in suitable], dataset):
        key = dedupe_key(offer["text"])
        if key not in written:
            different.setdefault(key, offer | {"taken": key in taken})
    return sorted(different.values(), key=lambda offer: offer["taken"])[:MAX_SUGGESTIONS]


def resumed_claims(*, dataset: Dataset, user: User) -> list[Claim]:
    """Return the user's open claims, adding suggestions to any that was taken before there were some."""
    _end_withdrawn_claims(dataset, user=user)
    held = dataset.claims.filter(user=user, state=Claim.State.OPEN)
    claims = list(held.select_related("image", "caption").order_by("id"))
    for claim in claims:
        if not (claim.suggestions or claim.is_rework) and (offer := _rank_suggestions(dataset, claim.image)):
            claim.suggestions = offer
            held.filter(pk=claim.pk).update(suggestions=offer)
    return claims


def _end_withdrawn_claims(dataset: Dataset, **lookup: User) -> bool:
    """End the open claims that the rules no longer allow, and say whether there were any."""
    withdrawn = withdrawals(dataset, dataset.claims.filter(state=Claim.State.OPEN, **lookup))
    if withdrawn:
        end_claims(claims=Claim.objects.filter(id__in=list(withdrawn)))
    return bool(withdrawn)


def _free_abandoned_work(dataset: Dataset) -> bool:
    """Open up what waits for people who have left the team, and say whether there was any."""
    team = team_members(dataset)
    assignments = Assignment.objects.filter(image__dataset=dataset).exclude(user__in=team)
    returned = Caption.objects.filter(image__dataset=dataset, status=Caption.Status.RETURNED)
    orphans = list(returned.exclude(author__in=team))
    for caption in orphans:
        revise_caption(caption=caption, user=None, status=Caption.Status.DELETED, note="Its author has left.")
    return bool(assignments.exists() and assignments.delete()[0]) or bool(orphans)


@transaction.atomic
def renew_claims(*, dataset: Dataset, user: User, claim_ids: Collection[int]) -> list[int]:
    """Extend the claims, taking back those that ran out if their slot is still free. Returns those held."""
    lock_user(user)
    claims = Claim.objects.filter(dataset=dataset, user=user, id__in=claim_ids)
    slots.lock(Image.objects.filter(id__in=claims.values("image_id")))
    if withdrawn := list(withdrawals(dataset, claims)):
        end_claims(claims=claims.filter(id__in=withdrawn))
    for claim in claims.filter(state=Claim.State.ENDED).exclude(id__in=withdrawn):
        if _may_resume(dataset, claim) and (claim.is_rework or slots.take(claim.image_id)):
            claims.filter(pk=claim.pk).update(state=Claim.State.OPEN)
    held = claims.filter(state=Claim.State.OPEN)
    held.update(expires_at=_expiry(dataset))
    return list(held.values_list("id", flat=True))


def _may_resume(dataset: Dataset, claim: Claim) -> bool:
    if Claim.objects.filter(user=claim.user_id, image=claim.image_id, state=Claim.State.OPEN).exists():
        return False
    if claim.is_rework:
        return True
    own = Caption.objects.filter(image=claim.image_id, author=claim.user_id)
    return not (dataset.distinct_authors and own.exclude(status=Caption.Status.DELETED).exists())


@transaction.atomic
def skip_claim(*, claim: Claim, reason: str = "", flag: bool = False) -> None:
    """End the claim, and do not offer its image to this user again.

    Skipping a returned caption deletes it, which frees its slot. With `flag`, the image is instead taken
    from everyone until a reviewer decides.
    """
    if flag and not VISIBLE.search(reason):
        raise MocoError("Say why you flag the image.")
    image = Image.objects.filter(pk=claim.image_id)
    slots.lock(image)
    unanswered = Claim.objects.filter(pk=claim.pk, state__in=[Claim.State.OPEN, Claim.State.ENDED])
    if not unanswered.update(state=Claim.State.SKIPPED, answer=reason):
        return
    if flag:
        Flag.objects.create(image_id=claim.image_id, user_id=claim.user_id, reason=reason)
        add_comment(image=claim.image, user=claim.user, text=reason, kind=Comment.Kind.FLAG)
        end_claims(claims=Claim.objects.filter(image=claim.image_id))
    elif caption := Caption.objects.filter(claims=claim, status=Caption.Status.RETURNED).first():
        note = "Its author skipped it."
        revise_caption(caption=caption, user=claim.user, status=Caption.Status.DELETED, note=note)
    slots.recount(image)


def forget_skips(*, claims: QuerySet[Claim]) -> None:
    """Let the people who skipped these claims get their images again."""
    claims.filter(state=Claim.State.SKIPPED).update(state=Claim.State.ENDED)
