"""Queries for the review queues."""

from collections import defaultdict
from collections.abc import Collection
from itertools import pairwise

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet

from datasets.core.counts import cached_count
from datasets.models import Batch, Caption, Change, Dataset, Flag, Revision, User
from worker.db.id_lists import id_list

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
    """Match a caption that its author changed while it was returned, and not one whose return was undone."""
    author = f"{prefix}author"
    returned = Revision.objects.filter(caption=OuterRef(f"{prefix}id"), status=Caption.Status.RETURNED)
    next_version = Revision.objects.filter(caption=OuterRef("caption"), version=OuterRef("version") + 1)
    answered_earlier = returned.filter(Exists(next_version.filter(changed_by=OuterRef(OuterRef(author)))))
    was_last = returned.filter(version=OuterRef(f"{prefix}version") - 1)
    is_answered = Q(Exists(was_last), **{f"{prefix}changed_by": F(author)}) | Q(Exists(answered_earlier))
    send_backs = Change.objects.filter(
        caption=OuterRef(f"{prefix}id"), after__status=Caption.Status.RETURNED.value
    )
    undone_by_author = send_backs.filter(undone=True, activity__undone_by=OuterRef(author))
    return Q(Exists(returned)) & is_answered & ~Q(Exists(undone_by_author))


def fixed_by_hand(caption_ids: Collection[int]) -> set[int]:
    """Return the captions that someone reworded after their author last did. Bulk edits do not count."""
    if not caption_ids:
        return set()
    in_bulk = set()
    changes = Change.objects.filter(caption__in=id_list(caption_ids), after__has_key="text")
    for pk, before, after in changes.values_list("caption", "before", "after"):
        in_bulk.add((pk, frozenset([before["text"], after["text"]])))  # in either direction, for its undoing
    versions = defaultdict(list)
    revisions = Revision.objects.filter(caption__in=id_list(caption_ids)).order_by("version")
    for pk, text, changer in revisions.values_list("caption", "text", "changed_by"):
        versions[pk].append((text, changer))
    fixed = set()
    captions = Caption.objects.filter(id__in=id_list(caption_ids))
    for pk, author, text, last_changer in captions.values_list("id", "author", "text", "changed_by"):
        for (old, _), (new, changer) in pairwise([*versions[pk], (text, last_changer)]):
            if old == new or (pk, frozenset([old, new])) in in_bulk:
                continue
            if changer == author:
                fixed.discard(pk)
            else:
                fixed.add(pk)
    return fixed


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
