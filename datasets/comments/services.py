"""Writing in an image's thread."""

import re
import unicodedata

from django.db import transaction

from datasets.core.selectors import team_members
from datasets.formats.values import VISIBLE
from datasets.models import Comment, Image, Recipient, Role, User
from moco_common.errors import MocoError
from moco_common.text import storable

MAX_LENGTH = 2000
_MENTION = re.compile(r"(?<!\w)@([\w.@+-]+)")


@transaction.atomic
def add_comment(*, image: Image, user: User, text: str, kind: str = Comment.Kind.COMMENT) -> Comment:
    """Add a comment, and put it in the inbox of everyone whom it mentions or who has written in the thread.

    An answer also goes to the people whose flags on the image are open. A comment that mentions nobody is a
    reviewer's reply to those who have just asked, or else a question to the reviewers.
    """
    text = storable(text).replace("\r\n", "\n").strip()
    if not VISIBLE.search(text):
        raise MocoError("The comment is empty.")
    if len(text) > MAX_LENGTH:
        raise MocoError(f"The comment has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    addressed = mentioned(image, text)
    if kind == Comment.Kind.ANSWER:
        addressed |= set(image.flags.filter(resolved_at=None).values_list("user", flat=True))
    writers = set(image.comments.values_list("author", flat=True))
    if kind == Comment.Kind.COMMENT and not addressed:
        addressed = _askers(image) if user.can_review else set()
        reviewers = set(team_members(image.dataset).exclude(role=Role.ANNOTATOR).values_list("id", flat=True))
        if not addressed and not (writers & reviewers) - {user.pk}:
            writers |= reviewers
    comment = image.comments.create(author=user, text=text, kind=kind)
    Recipient.objects.bulk_create(
        Recipient(comment=comment, user_id=pk, is_addressed=pk in addressed)
        for pk in (addressed | writers) - {user.pk}
    )
    return comment


def _askers(image: Image) -> set[int]:
    """Return the ids of the annotators who have written in the thread since a reviewer last did."""
    last_reply = image.comments.exclude(author__role=Role.ANNOTATOR).order_by("id").last()
    since = image.comments.filter(id__gt=last_reply.pk if last_reply else 0)
    return set(since.values_list("author", flat=True))


def mentioned(image: Image, text: str) -> set[int]:
    """Return the ids of the team's members whom the text names after an @."""
    names = _MENTION.findall(unicodedata.normalize("NFKC", text).casefold())
    names += [name.rstrip(".-") for name in names]  # A name may end a sentence.
    team = team_members(image.dataset).values_list("id", "username") if names else []
    return {pk for pk, name in team if name.casefold() in names}
