"""Which comments a person may read."""

from collections.abc import Iterable

from django.db.models import Exists, OuterRef, Q, QuerySet

from datasets.core.permissions import hidden_splits, visible_datasets
from datasets.core.selectors import team_members
from datasets.models import Caption, Comment, Image, Recipient, Revision, Role, User
from moco_common.english import WORD

QUOTED_WORDS = 4  # in a row
WITHHELD = "This comment quotes a caption, so it is hidden while the image is captioned blind."


def readable_comments(user: User) -> QuerySet[Comment]:
    """On a blind image, an annotator reads only their own comments and a reviewer's to them."""
    datasets = visible_datasets(user)
    comments = Comment.objects.filter(image__dataset__in=datasets)
    if user.can_review:
        return comments
    is_blind = Q(pk=None)
    for pk, splits in datasets.values_list("id", "blind_splits"):
        is_blind |= Q(image__dataset=pk, image__split__in=splits)
    to_them = Exists(Recipient.objects.filter(comment=OuterRef("pk"), user=user, is_addressed=True))
    return comments.filter(~is_blind | Q(author=user) | (to_them & ~Q(author__role=Role.ANNOTATOR)))


def without_quotes(comments: QuerySet[Comment], user: User) -> list[Comment]:
    """Return the comments, without the text of those that quote a caption hidden from the user."""
    found = list(comments)
    for comment in found:
        if comment.author_id != user.pk and comment.image.split in hidden_splits(user, comment.image.dataset):
            others = Caption.objects.filter(image=comment.image_id).exclude(author=user)
            texts = [*others.values_list("text", flat=True)]
            texts += Revision.objects.filter(caption__in=others).values_list("text", flat=True)
            if _quotes(comment.text, texts):
                comment.text = WITHHELD
    return found


def _quotes(text: str, captions: Iterable[str]) -> bool:
    said = f" {' '.join(WORD.findall(text.lower()))} "
    return any(
        f" {' '.join(words[at : at + QUOTED_WORDS])} " in said
        for words in filter(None, (WORD.findall(caption.lower()) for caption in captions))
        for at in range(max(1, len(words) - QUOTED_WORDS + 1))
    )


def thread(image: Image, user: User) -> list[Comment]:
    """Return the image's comments as this user may read them, oldest first."""
    comments = readable_comments(user).filter(image=image).select_related("author", "image__dataset")
    return without_quotes(comments.order_by("id"), user)


def hidden_from(comment: Comment) -> list[str]:
    """Return the names of the people whom a comment would reach, if its image were not captioned blind."""
    if comment.image.split not in comment.image.dataset.blind_splits:
        return []
    recipients = team_members(comment.image.dataset).filter(id__in=comment.recipients.values("user"))
    return [
        user.username
        for user in recipients.filter(role=Role.ANNOTATOR)
        if (comment.pk, comment.text) not in {(shown.pk, shown.text) for shown in thread(comment.image, user)}
    ]


def hidden_notice(comment: Comment) -> str:
    """Return what a comment's author should know of who cannot read it, or nothing."""
    names = hidden_from(comment)
    if not names:
        return ""
    advice = " To reach them, mention them and quote no caption." if comment.author.can_review else ""
    return f"This image is captioned blind, so your comment is hidden from {', '.join(names)}.{advice}"
