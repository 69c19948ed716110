"""The rules for editing an existing caption."""

from collections.abc import Iterable

from django.core.exceptions import PermissionDenied
from django.db import transaction

from datasets.core import slots
from datasets.core.captions import clean_text, dedupe_key
from datasets.edits.captions import revise_caption
from datasets.models import Caption, Image, Origin, User
from moco_common.errors import MocoError


def may_edit(user: User, caption: Caption) -> bool:
    return user.can_review or caption.author_id == user.pk


def reject_duplicate(text: str, others: Iterable[Caption], *, only_by: User | None = None) -> None:
    """Raise MocoError if the text repeats one of `others`.

    For a blind image, pass its writer as `only_by`: a refusal would tell them what someone else wrote.
    """
    others = [other for other in others if not only_by or other.author_id == only_by.pk]
    if any(dedupe_key(other.text) == dedupe_key(text) for other in others):
        raise MocoError(
            "This image already has that caption. Say it another way, or describe something else."
        )


@transaction.atomic
def edit_caption(
    *,
    caption: Caption,
    user: User,
    expected_version: int,
    text: str | None = None,
    status: str | None = None,
    note: str = "",
) -> Caption:
    """Change a caption and return it. Without `status`, its author's edit sends it for review again."""
    if not may_edit(user, caption):
        raise PermissionDenied("You can change only your own captions.")
    slots.lock(Image.objects.filter(pk=caption.image_id))
    caption.refresh_from_db()
    image = Image.objects.select_related("dataset").get(pk=caption.image_id)
    text = caption.text if text is None or text == caption.text else clean_text(text, image.dataset)
    is_deleted = caption.status == Caption.Status.DELETED
    if is_deleted and status != Caption.Status.DELETED and not user.can_review:
        raise MocoError("This caption was deleted. A reviewer can restore it.")
    # While it was deleted, someone else may have written the same. Imported captions may repeat.
    comes_back = is_deleted and status != Caption.Status.DELETED and caption.author_id is not None
    if comes_back or dedupe_key(text) != dedupe_key(caption.text):
        others = Caption.objects.filter(image=caption.image_id).exclude(status=Caption.Status.DELETED)
        is_blind = caption.author_id == user.pk and image.split in image.dataset.blind_splits
        reject_duplicate(text, others, only_by=user if is_blind else None)
    takes_a_slot = is_deleted and status in (Caption.Status.APPROVED, Caption.Status.RETURNED)
    if takes_a_slot and expected_version == caption.version and not _has_slot(caption, image):
        raise MocoError(
            "This caption was deleted, and the image has no slot for it. To add it all the same, "
            "restore it on its own page, and then approve it under Late."
        )
    if status is None and (is_deleted or _goes_back_to_review(caption, user, text)):
        status = Caption.Status.SUBMITTED if _has_slot(caption, image) else Caption.Status.LATE
    if status is None and caption.status == Caption.Status.RETURNED:
        note = caption.note  # Its author has yet to read why it came back.
    is_own_edit = caption.author_id == user.pk and text != caption.text
    caption = revise_caption(
        caption=caption, user=user, text=text, status=status, note=note, expected_version=expected_version
    )
    left_suggestion = is_own_edit and dedupe_key(text) != dedupe_key(caption.suggestion_text)
    if caption.origin == Origin.ACCEPTED and left_suggestion:
        caption.origin = Origin.EDITED
        caption.save(update_fields=["origin"])
    return caption


def _has_slot(caption: Caption, image: Image) -> bool:
    """Say whether the caption can count again without passing the target or repeating an author."""
    if caption.status in Caption.LIVE:
        return True
    is_returned = caption.status == Caption.Status.RETURNED
    earlier = caption.revisions.exclude(status=Caption.Status.RETURNED).order_by("version").last()
    if is_returned and (earlier is None or earlier.status in Caption.LIVE):
        return True  # It kept its slot.
    filling = image.captions.filter(status__in=[*Caption.LIVE, Caption.Status.RETURNED]).exclude(
        pk=caption.pk
    )
    if image.dataset.distinct_authors and caption.author_id and filling.filter(author=caption.author_id):
        return False
    return image.free_slots + is_returned > 0  # `free_slots` already counts a returned caption.


def _goes_back_to_review(caption: Caption, user: User, text: str) -> bool:
    was_approved_otherwise = caption.status == Caption.Status.APPROVED and text != caption.text
    return caption.author_id == user.pk and (
        caption.status == Caption.Status.RETURNED or was_approved_otherwise
    )
