"""Sorting the front of a dataset's queue. What lies behind it is sorted when the front runs low."""

import random
from itertools import chain, zip_longest

from django.db.models import F, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from captioning.embeddings.services import image_vectors
from captioning.ml.analysis.coreset import select_coreset
from captioning.ml.encoders.names import SIMILARITY_ENCODER
from captioning.models import Learning
from datasets.core import slots
from datasets.models import Claim, Dataset, Image, Suggestion
from datasets.models.dataset import QueueOrder
from worker.context import JobContext
from worker.db import bulk

AHEAD_OF_PEOPLE = 15
FRONT = 1000
MAX_COMPARED = 20_000


def open_images(dataset: Dataset) -> QuerySet[Image]:
    return dataset.images.filter(excluded=False, caption_count__lt=dataset.captions_per_image)


def images_ahead(dataset: Dataset, images: QuerySet[Image], most: int | None = None) -> list[int]:
    """Return the ids of those `images` that people hold or will reach next, soonest first."""
    claims = dataset.claims.filter(state=Claim.State.OPEN, is_rework=False).order_by("id")
    held = list(claims.values_list("user", "image__queue_position", "image"))
    free = images.filter(free_slots__gt=0).order_by("queue_position", "id").values_list("id", flat=True)
    queues = [free.filter(assignments=None)]
    for user, (position, pk) in {user: (position, pk) for user, position, pk in held}.items():
        later = Q(queue_position__gt=position) | Q(queue_position=position, id__gt=pk)
        queues += [free.filter(assignments__user=user), free.filter(later, assignments=None)]
    in_hand = set(images.filter(pk__in=[pk for *_, pk in held]).values_list("id", flat=True))
    coming = zip_longest(*(list(queue[:AHEAD_OF_PEOPLE][:most]) for queue in queues))
    return list(dict.fromkeys([*(pk for *_, pk in held if pk in in_hand), *filter(None, chain(*coming))]))


def sort_queue(dataset: Dataset, job: JobContext) -> bool:
    """Returns whether the queue now has another order than before."""
    order = dataset.queue_order
    waiting = open_images(dataset)
    is_same_order = Learning.of(dataset).sorted_as == order
    if is_same_order and order != QueueOrder.UNSURE:
        # Someone who works alone leaves images open behind them, so only untouched ones count as ahead.
        ahead = waiting.filter(queue_position__lt=0, caption_count=0).count()
        behind = waiting.filter(queue_position=0, caption_count=0)
        if order == QueueOrder.IMPORTED or ahead > FRONT // 4 or not behind.exists():
            return False
    front = _front(dataset, waiting, job)
    sorted_before = dataset.images.filter(queue_position__lt=0)
    with job.writing():
        slots.lock(dataset.images.filter(pk__in=[*front, *sorted_before.values_list("id", flat=True)]))
        sorted_before.update(queue_position=0)
        bulk.update_rows(
            Image, ["queue_position"], [(place - len(front), pk) for place, pk in enumerate(front)]
        )
        Dataset.objects.filter(pk=dataset.pk).update(queue_sorted_at=timezone.now())
        Learning.change(dataset, sorted_as=order)
    return not is_same_order


def _front(dataset: Dataset, waiting: QuerySet[Image], job: JobContext) -> list[int]:
    if dataset.queue_order == QueueOrder.IMPORTED:
        return []
    if dataset.queue_order == QueueOrder.UNSURE:
        best = Suggestion.objects.filter(image=OuterRef("pk")).order_by("rank").values("confidence")[:1]
        unsure = waiting.exclude(split__in=dataset.blind_splits).annotate(confidence=Subquery(best))
        # Images with no suggestion yet go last. In front, they would draw a slow model through them all.
        in_order = unsure.order_by(F("confidence").asc(nulls_last=True), "id")
        return list(in_order.values_list("id", flat=True)[:FRONT])
    chance = random.Random(dataset.pk)
    rows = list(waiting.order_by("id").values_list("id", "sha256", "caption_count"))
    chance.shuffle(rows)
    rows.sort(key=lambda row: row[2] > 0)
    if dataset.queue_order == QueueOrder.RANDOM or not rows:
        return [pk for pk, _, _ in rows[:FRONT]]
    rows = [row for row in rows if not row[2]][:MAX_COMPARED] or rows[:MAX_COMPARED]
    done = dataset.images.filter(excluded=False, caption_count__gt=0).order_by("sha256")
    hashes = [sha256 for _, sha256, _ in rows] + list(done.values_list("sha256", flat=True)[:MAX_COMPARED])
    return [
        rows[place][0]
        for place in select_coreset(image_vectors(hashes, SIMILARITY_ENCODER, job=job), len(rows), FRONT)
    ]
