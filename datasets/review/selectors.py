"""Queries for the review queues."""

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet

from datasets.core.counts import cached_count
from datasets.models import Batch, Caption, Dataset, Flag, Revision, User

QUEUES = {"sample": "To review", "all": "Everything unapproved", "late": "Late", "returned": "Returned"}


def waiting_captions(dataset: Dataset, user: User, queue: str) -> QuerySet[Caption]:
    """Return the captions in a review queue: "sample" (the dataset's share), "all", "late" or "returned"."""
    captions = _queue(dataset, queue)
    return captions if user.is_admin else captions.exclude(author=user)


def _queue(dataset: Dataset, queue: str) -> QuerySet[Caption]:
    captions = Caption.objects.filter(image__dataset=dataset)
    if queue == Caption.Status.LATE:  # Its author was told that a reviewer would see it, even if excluded.
        return captions.filter(status=queue)
    captions = captions.filter(image__excluded=False)
    if queue == Caption.Status.RETURNED:
        return captions.filter(status=queue)
    captions = captions.filter(status=Caption.Status.SUBMITTED)
    if queue == "all":
        return captions
    # Multiplying spreads the sample evenly over the ids, and a larger share keeps the smaller one's captions.
    sampled = Q(lot__lt=dataset.review_percent)
    return captions.alias(lot=F("id") * 61 % 100).filter(sampled | is_reworked(), author__isnull=False)


def is_reworked(prefix: str = "") -> Q:
    """Match a returned caption that its author has changed, and not one whose return was undone."""
    versions = Revision.objects.filter(caption=OuterRef(f"{prefix}id"))
    author = f"{prefix}author"
    changed_last = Q(**{f"{prefix}changed_by": F(author)})
    changed_earlier = Q(Exists(versions.filter(version__gt=1, changed_by=OuterRef(author))))
    return Q(Exists(versions.filter(status=Caption.Status.RETURNED))) & (changed_last | changed_earlier)


def narrowed(captions: QuerySet[Caption], *, author: User | None, batch: Batch | None) -> QuerySet[Caption]:
    """Keep one author's captions, and those that a batch brought or that describe its images."""
    if author:
        captions = captions.filter(author=author)
    return captions.filter(Q(batch_id=batch.pk) | Q(image__batch_id=batch.pk)) if batch else captions


def open_flags(dataset: Dataset) -> QuerySet[Flag]:
    return Flag.objects.filter(image__dataset=dataset, resolved_at=None)


@cached_count(above_images=2000)
def waiting_by_author(dataset: Dataset) -> dict[str, list[list[int]]]:
    """Return [author id, count] pairs for each of the queues that need a reviewer."""
    return {
        queue: [
            list(row) for row in _queue(dataset, queue).values_list("author").annotate(Count("id")).order_by()
        ]
        for queue in ("sample", "late")
    }


def waiting_counts(dataset: Dataset, user: User) -> dict[str, int]:
    """Return how many captions wait for this reviewer in the queues "sample" and "late"."""
    return {
        queue: sum(count for author, count in pairs if user.is_admin or author != user.pk)
        for queue, pairs in waiting_by_author(dataset).items()
    }


def unreviewed_work(dataset: Dataset, author: User) -> QuerySet[Caption]:
    return _queue(dataset, "all").filter(author=author)
