"""A reviewer's decisions on captions and flags."""

from collections.abc import Mapping

from django.db import transaction
from django.utils import timezone

from datasets.bulk.actions import set_on_images
from datasets.claims.services.claims import forget_skips
from datasets.claims.services.editing import edit_caption
from datasets.comments.services import add_comment
from datasets.core import slots
from datasets.edits.changes import apply_edits
from datasets.models import Activity, Caption, Comment, Dataset, Image, User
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


def resolve_flags(*, image: Image, exclude: bool, user: User | None = None, answer: str = "") -> None:
    """Close the image's flags, and exclude it or put it back in the queue of everyone, its flaggers too.

    With `user`, the flaggers get a reply in the image's thread: `answer`, or else a set sentence.
    If someone has already decided otherwise, that stands: the answer is saved, and Conflict is raised.
    """
    row = Image.objects.filter(pk=image.pk)
    flags = image.flags.filter(resolved_at=None)
    with transaction.atomic():
        slots.lock(row)
        is_open = flags.exists()
        if user and (is_open or answer.strip()):
            decision = "The image is excluded." if exclude else "The image is back in the queue."
            answer_flags(image=image, user=user, answer=answer.strip() or decision)
        if is_open:
            if exclude:
                _exclude(image, user)
            forget_skips(claims=image.claims.filter(user__in=flags.values("user")))
            flags.update(resolved_at=timezone.now())
    if user and not is_open and not row.filter(excluded=exclude).exists():
        state = "in the dataset" if exclude else "excluded"
        saved = " Your answer is in its thread." if answer.strip() else ""
        raise Conflict(f"{image.name} is no longer flagged, and stays {state}.{saved}")


def _exclude(image: Image, user: User | None) -> None:
    """Exclude it through an activity, which can be undone and shows which dataset decided it."""
    edits = list(set_on_images(Image.objects.filter(pk=image.pk), "excluded", True))
    if edits:
        title = f"Answer a flag by excluding {image.name}"
        activity = Activity.objects.create(dataset=image.dataset, user=user, title=title)
        apply_edits(activity=activity, edits=edits)


def answer_flags(*, image: Image, user: User, answer: str) -> Comment:
    """Answer the image's open flags, and leave them open."""
    return add_comment(image=image, user=user, text=answer, kind=Comment.Kind.ANSWER)
