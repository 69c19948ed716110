"""A reviewer's decisions on captions and flags."""

from collections.abc import Mapping

from django.db import transaction
from django.utils import timezone

from datasets.annotation.services.claims import end_claims, forget_skips
from datasets.annotation.services.editing import edit_caption
from datasets.core import slots
from datasets.models import Caption, Dataset, Image, User
from moco_common.errors import Conflict, MocoError


def decide(
    *, caption: Caption, user: User, version: int, action: str, text: str = "", note: str = ""
) -> Caption:
    """Apply `action` and return the caption: "approve", "fix" (`text`), "return" (`note`) or "delete"."""
    if caption.author_id == user.pk and not user.is_admin:
        raise MocoError("Someone else has to review your own captions.")
    statuses = {
        "approve": Caption.Status.APPROVED,
        "fix": Caption.Status.APPROVED,
        "return": Caption.Status.RETURNED,
        "delete": Caption.Status.DELETED,
    }
    if action not in statuses:
        raise MocoError("Choose to approve, fix, return or delete the caption.")
    if action == "return" and caption.author_id is None:
        raise MocoError("This caption has no author to return it to. Fix or delete it.")
    if action == "return" and not note.strip():
        raise MocoError("Say what the author should change.")
    return edit_caption(
        caption=caption,
        user=user,
        expected_version=version,
        status=statuses[action],
        text=text if action == "fix" else None,
        note=note.strip() if action == "return" else "",
    )


def approve_all(*, dataset: Dataset, user: User, versions: Mapping[int, int]) -> tuple[int, int]:
    """Approve the captions as the reviewer saw them. Returns how many, and how many had changed since."""
    approved = changed = 0
    for caption in Caption.objects.filter(image__dataset=dataset, id__in=list(versions)):
        try:
            decide(caption=caption, user=user, version=versions[caption.pk], action="approve")
            approved += 1
        except Conflict:
            changed += 1
    return approved, changed


@transaction.atomic
def resolve_flags(*, image: Image, exclude: bool) -> None:
    """Close the image's flags, and exclude it or put it back in the queue of everyone, its flaggers too."""
    row, flags = Image.objects.filter(pk=image.pk), image.flags.filter(resolved_at=None)
    slots.lock(row)
    if exclude:
        row.update(excluded=True)
        end_claims(claims=image.claims.all())
    forget_skips(claims=image.claims.filter(user__in=flags.values("user")))
    flags.update(resolved_at=timezone.now())
