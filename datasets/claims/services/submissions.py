"""Turning a claim's text into a caption. Every call is safe to repeat."""

from typing import Any

from django.db import transaction
from django.utils import timezone
from rapidfuzz import fuzz

from datasets.claims.selectors.claims import undeleted_captions_of
from datasets.claims.selectors.withdrawals import Withdrawal, claim_with_rules, withdrawal
from datasets.claims.services.attention import record_pass, refuse_decoy
from datasets.claims.services.claims import lock_user
from datasets.claims.services.editing import edit_caption, reject_duplicate
from datasets.core import slots
from datasets.core.borrowing import readable_suggestions
from datasets.core.captions import clean_text, dedupe_key
from datasets.core.claims import end_claims
from datasets.core.suggestions import as_offer
from datasets.core.tallies import count_caption
from datasets.guidelines.selectors import version_read_by
from datasets.models import Caption, Claim, Image, Origin, User
from moco_common.errors import Conflict, MocoError
from worker.db import bulk

EDITED_SIMILARITY = 70  # of 100, for callers who do not say which suggestion they began from


def submit_claim(
    *, claim: Claim, text: str, started_from: str | None = None, seconds: float | None = None
) -> tuple[Caption, bool]:
    """Save the text as a caption. Return it, and whether it is new. `started_from` is a suggestion's text."""
    refuse_decoy(claim, text := clean_text(text, claim.dataset))
    return _submit(claim, text, started_from, seconds)


@transaction.atomic
def _submit(claim: Claim, text: str, started_from: str | None, seconds: float | None) -> tuple[Caption, bool]:
    user = claim.user
    dataset = claim.dataset
    lock_user(user)
    image = Image.objects.filter(pk=claim.image_id)
    slots.lock(image)
    stored = claim_with_rules.first(pk=claim.pk)  # as it is now that the locks are held
    if stored is None:
        raise MocoError("This image has been purged.")
    state = stored.state
    answer = stored.answer
    caption_id = stored.caption_id or 0
    if state == Claim.State.SUBMITTED:
        caption = Caption.objects.get(pk=caption_id)
        if text != answer:
            raise Conflict(
                "This claim was already submitted with other text.", current=caption.text, yours=text
            )
        return caption, False

    if claim.is_rework:
        caption = Caption.objects.get(pk=caption_id)
        if caption.status == Caption.Status.DELETED:
            raise MocoError("This caption was deleted. A reviewer can restore it.")
        if caption.status != Caption.Status.RETURNED and caption.text != text:
            raise Conflict("This caption was changed in the meantime.", current=caption.text, yours=text)
        caption = edit_caption(caption=caption, user=user, text=text, expected_version=caption.version)
        Caption.objects.filter(pk=caption_id).update(guidelines_version=version_read_by(dataset, user))
    else:
        others = undeleted_captions_of(image=claim.image_id)
        is_blind = vars(stored)["split"] in dataset.blind_splits
        reject_duplicate(text, others, only_by=user if is_blind else None)
        filling = [other for other in others if other.status != Caption.Status.LATE]
        has_room = len(filling) < dataset.captions_per_image and not (
            dataset.distinct_authors and any(other.author_id == user.pk for other in filling)
        )
        may_count = has_room and not withdrawal(dataset, stored)
        in_time = may_count and (state == Claim.State.OPEN or _slot_is_free(claim))
        caption = Caption.objects.create(
            image_id=claim.image_id,
            text=text,
            status=Caption.Status.SUBMITTED if in_time else Caption.Status.LATE,
            author=user,
            changed_by=user,
            seconds=seconds,
            guidelines_version=version_read_by(dataset, user),
            **_provenance(text, claim.suggestions, started_from),
        )
        count_caption(dataset.pk, caption)
        record_pass(claim)
    answered = (Claim.State.SUBMITTED.value, text, caption.pk, claim.pk)
    bulk.update_rows(Claim, ["state", "answer", "caption_id"], [answered])
    if state == Claim.State.OPEN and not claim.is_rework and caption.status == Caption.Status.SUBMITTED:
        slots.fill(claim.image_id)
    else:
        slots.recount(image)
    return caption, True


@transaction.atomic
def add_caption(*, image: Image, user: User, text: str) -> Caption:
    """Caption a chosen image, outside the queue's order. It takes a slot under the same rules as a claim."""
    dataset = image.dataset
    lock_user(user)
    slots.lock(Image.objects.filter(pk=image.pk))
    image.refresh_from_db()
    if obstacle := caption_obstacle(image, user):
        raise MocoError(obstacle)
    end_claims(claims=image.claims.filter(user=user, is_rework=False))
    slots.take(image.pk)
    # The image's page shows its suggestions, so a caption that repeats one counts as accepted.
    shown = readable_suggestions(user, dataset).filter(image=image)
    # They are only shown there, so what becomes of them says nothing about confidence.
    offer = [as_offer(suggestion) | {"log_odds": None} for suggestion in shown]
    claim = Claim.objects.create(dataset=dataset, image=image, user=user, expires_at=timezone.now())
    claim.suggestions = offer
    caption, _ = submit_claim(claim=claim, text=text)
    Claim.objects.filter(pk=claim.pk).update(suggestions=offer)
    return caption


def caption_obstacle(image: Image, user: User) -> str:
    """Return why the user cannot add a caption to the image now, or an empty string if they can."""
    assigned = set(image.assignments.values_list("user", flat=True))
    own = image.captions.filter(author=user).exclude(status=Caption.Status.DELETED)
    held = image.claims.filter(user=user, state=Claim.State.OPEN, is_rework=False)
    if image.excluded:
        return "This image is excluded from the dataset."
    if image.flags.filter(resolved_at=None).exists():
        return Withdrawal.FLAGGED
    if assigned and user.pk not in assigned:
        return Withdrawal.ASSIGNED
    if image.dataset.distinct_authors and own.exists():
        return "You have captioned this image, and its other captions must come from other people."
    if image.free_slots + held.count() <= 0:
        return "Every slot of this image is filled or claimed."
    return ""


def _slot_is_free(claim: Claim) -> bool:
    # The person may have been handed the same image again since this claim ran out.
    end_claims(claims=Claim.objects.filter(user=claim.user, image=claim.image_id, is_rework=False))
    return Image.objects.filter(pk=claim.image_id, free_slots__gt=0).exists()


def _provenance(text: str, offered: list[dict[str, Any]], started_from: str | None) -> dict[str, str]:
    key = dedupe_key(text)

    def similarity(suggestion: dict[str, Any]) -> float:
        return fuzz.ratio(key, dedupe_key(suggestion["text"]))

    if started_from is not None:
        sources = [offer for offer in offered if offer["text"] == started_from or similarity(offer) == 100]
    else:
        sources = [offer for offer in offered if similarity(offer) >= EDITED_SIMILARITY]
    if not sources:
        return {"origin": Origin.TYPED}
    source = max(sources, key=similarity)
    origin = Origin.ACCEPTED if similarity(source) == 100 else Origin.EDITED
    return {"origin": origin, "suggestion_text": source["text"], "suggestion_model": source["model"]}


def amend_claim(*, claim: Claim, text: str, previous: str) -> Caption:
    """Change the claim's caption, provided that it still reads `previous`."""
    refuse_decoy(claim, text := clean_text(text, claim.dataset))
    return _amend(claim, text, previous)


@transaction.atomic
def _amend(claim: Claim, text: str, previous: str) -> Caption:
    lock_user(claim.user)
    slots.lock(Image.objects.filter(pk=claim.image_id))
    caption = Caption.objects.filter(claims=claim).first()
    if caption is None:  # the first text was refused
        return submit_claim(claim=claim, text=text)[0]
    if caption.text == text and caption.status != Caption.Status.RETURNED:
        return caption
    if caption.text != clean_text(previous, claim.dataset):
        changer = caption.changed_by or "Someone"
        raise Conflict(f"{changer} changed this caption in the meantime.", current=caption.text, yours=text)
    caption = edit_caption(caption=caption, user=claim.user, text=text, expected_version=caption.version)
    end_claims(claims=Claim.objects.filter(pk=claim.pk))
    return caption
