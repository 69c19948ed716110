"""What is in a person's inbox."""

from dataclasses import dataclass
from datetime import UTC, datetime

from django.db.models import Count, Exists, Max, OuterRef, Q, QuerySet
from django.urls import reverse

from datasets.comments.selectors import readable_comments, without_quotes
from datasets.core.navigation import Todo, todos
from datasets.core.permissions import visible_datasets
from datasets.models import Caption, Comment, Dataset, Flag, Image, Recipient, User
from worker.kinds import KINDS
from worker.models import BACKGROUND, Job

MAX_ITEMS = 50  # of each kind


@dataclass(frozen=True)
class InboxItem:
    title: str
    text: str
    place: str  # the dataset and the image, where it has them
    url: str
    time: datetime
    is_new: bool


def _comments_to(user: User) -> QuerySet[Comment]:
    return readable_comments(user).filter(id__in=Recipient.objects.filter(user=user).values("comment"))


def _returned_to(user: User) -> QuerySet:
    """Return a row for each note in each dataset, so that a batch sent back at once is one item."""
    returned = Caption.objects.filter(author=user, status=Caption.Status.RETURNED, image__excluded=False)
    return (
        returned.filter(image__dataset__in=visible_datasets(user))
        .values("image__dataset", "note")
        .annotate(count=Count("id"), newest=Max("id"), returned_at=Max("changed_at"))
    )


def _flags_for(user: User) -> QuerySet[Flag]:
    flags = Flag.objects.filter(resolved_at=None, image__dataset__in=visible_datasets(user)).exclude(
        user=user
    )
    return flags if user.can_review else flags.none()


def _jobs_for(user: User) -> QuerySet[Job]:
    """Leave out searches and the like, and the jobs that the app starts again by itself."""
    notifying = [name for name, kind in KINDS.items() if kind.notifies]
    ended = Q(status=Job.Status.FAILED) | Q(status=Job.Status.DONE, kind__in=notifying)
    is_retried = Q(params__has_key=BACKGROUND) & ~Q(kind__in=notifying)
    jobs = (
        Job.objects.filter(ended, finished_at__isnull=False).exclude(queue="interactive").exclude(is_retried)
    )
    return jobs if user.is_admin else jobs.none()


def _read_at(user: User) -> datetime:
    return user.inbox_read_at or datetime(1970, 1, 1, tzinfo=UTC)


def unread_count(user: User) -> int:
    """Count the items since the user last opened the inbox, up to `MAX_ITEMS` of each kind."""
    since = _read_at(user)
    returned = _returned_to(user).filter(returned_at__gt=since)
    new: list[QuerySet] = [
        _flags_for(user).filter(created_at__gt=since),
        _jobs_for(user).filter(finished_at__gt=since),
    ]
    if Recipient.objects.filter(user=user, comment__created_at__gt=since).exists():
        new.append(_comments_to(user).filter(created_at__gt=since))
    return len(returned[:MAX_ITEMS]) + sum(len(rows.order_by().values_list("id")[:MAX_ITEMS]) for rows in new)


def inbox(user: User) -> list[InboxItem]:
    """Return the user's items, newest first. Returned work and flags stay only until they are dealt with."""
    items = []
    since = _read_at(user)

    def add(title: str, text: str, place: Image | str, url: str, time: datetime) -> None:
        where = place if isinstance(place, str) else f"{place.dataset.name}, {place.name}"
        items.append(InboxItem(title, text, where, url, time, time > since))

    is_addressed = Exists(Recipient.objects.filter(comment=OuterRef("pk"), user=user, is_addressed=True))
    comments = (
        _comments_to(user).annotate(is_addressed=is_addressed).select_related("author", "image__dataset")
    )
    for comment in without_quotes(comments.order_by("-id")[:MAX_ITEMS], user):
        url = f"{comment.image.get_absolute_url()}#thread"
        add(f"{comment.author} {_deed(comment, user)}", comment.text, comment.image, url, comment.created_at)
    batches = {row["newest"]: row for row in _returned_to(user).order_by("-returned_at")[:MAX_ITEMS]}
    for caption in Caption.objects.filter(id__in=batches).select_related("image__dataset"):
        count = batches[caption.pk]["count"]
        time = batches[caption.pk]["returned_at"]
        if count == 1:
            url = reverse("caption", args=[caption.pk])
            add("A caption was returned to you", caption.note, caption.image, url, time)
        else:
            url = reverse("editor", args=[caption.image.dataset.slug])
            add(
                f"{count:,} captions were returned to you",
                caption.note,
                caption.image.dataset.name,
                url,
                time,
            )
    for flag in _flags_for(user).select_related("user", "image__dataset").order_by("-id")[:MAX_ITEMS]:
        url = reverse("flagged", args=[flag.image.dataset.slug])
        add(f"{flag.user} flagged an image", flag.reason, flag.image, url, flag.created_at)
    for job in _jobs_for(user).defer("log", "params", "state", "result").order_by("-finished_at")[:MAX_ITEMS]:
        has_failed = job.status == Job.Status.FAILED
        title = f"{'Failed' if has_failed else 'Finished'}: {job.title}"
        url = job.link if job.link and not has_failed else job.get_absolute_url()
        add(title, job.error, job.scope, url, job.finished_at or job.created_at)
    return sorted(items, key=lambda item: item.time, reverse=True)


def _deed(comment: Comment, user: User) -> str:
    if not vars(comment)["is_addressed"]:
        return "commented on an image"
    if comment.kind == Comment.Kind.ANSWER:
        return "answered a flag"
    return "mentioned you" if f"@{user.username}".casefold() in comment.text.casefold() else "wrote to you"


def waiting_work(user: User) -> list[tuple[Dataset, list[Todo]]]:
    """Return each dataset in which something waits for the user, with those to-dos."""
    return [(dataset, own) for dataset in visible_datasets(user) if (own := todos(dataset, user))]
