"""The rules for editing an existing caption."""

from collections.abc import Iterable

from django.core.exceptions import PermissionDenied
from django.db import transaction

from datasets.core import slots
from datasets.core.captions import clean_text, dedupe_key, revise_caption
from datasets.models import Caption, Image, Origin, User
from moco_common.errors import MocoError


def may_edit(user: User, caption: Caption) -> bool:
    return user.can_review or caption.author_id == user.pk


def reject_duplicate(text: str, others: Iterable[Caption]) -> None:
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
    text = caption.text if text is None or text == caption.text else clean_text(text)
    is_deleted = caption.status == Caption.Status.DELETED
    if is_deleted and status != Caption.Status.DELETED and not user.can_review:
        raise MocoError("This caption was deleted. A reviewer can restore it.")
    # While it was deleted, someone else may have written the same. Imported captions may repeat.
    comes_back = is_deleted and status != Caption.Status.DELETED and caption.author_id is not None
    if comes_back or dedupe_key(text) != dedupe_key(caption.text):
        others = Caption.objects.filter(image=caption.image_id).exclude(status=Caption.Status.DELETED)
        reject_duplicate(text, others)
    if status is None and (is_deleted or _goes_back_to_review(caption, user, text)):
        status = Caption.Status.SUBMITTED
    caption = revise_caption(
        caption=caption, user=user, text=text, status=status, note=note, expected_version=expected_version
    )
    if caption.origin == Origin.ACCEPTED and dedupe_key(text) != dedupe_key(caption.suggestion_text):
        caption.origin = Origin.EDITED
        caption.save(update_fields=["origin"])
    return caption


def _goes_back_to_review(caption: Caption, user: User, text: str) -> bool:
    was_approved_otherwise = caption.status == Caption.Status.APPROVED and text != caption.text
    return caption.author_id == user.pk and (
        caption.status == Caption.Status.RETURNED or was_approved_otherwise
    )
