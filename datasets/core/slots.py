"""Keeps an image's `free_slots` and `caption_count`. Claims use a conditional UPDATE; the rest recount."""

from django.db import connection, transaction
from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from datasets.models import Caption, Claim, Dataset, Image


def lock(images: QuerySet[Image]) -> None:
    """Take the images' row locks, always before those of their claims and captions, and in id order."""
    if connection.features.has_select_for_update:  # SQLite's transactions already exclude each other
        list(images.select_for_update(of=["self"], no_key=True).order_by("id").values_list("id"))


# These two are plain SQL, because on SQLite everyone else waits while a claim or a submit builds its query.
def take(image_id: int) -> bool:
    """Take one of the image's free slots. Return False if it has none."""
    return _update("SET free_slots = free_slots - 1 WHERE id = %s AND free_slots > 0", image_id)


def fill(image_id: int) -> None:
    """Count a new caption in a slot that was already taken."""
    _update("SET caption_count = caption_count + 1 WHERE id = %s", image_id)


def _update(clauses: str, image_id: int) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(f"UPDATE {Image._meta.db_table} {clauses}", [image_id])
        return cursor.rowcount > 0


def _count(rows: QuerySet) -> Coalesce:
    counted = rows.filter(image=OuterRef("pk")).order_by().values("image").annotate(n=Count("*")).values("n")
    return Coalesce(Subquery(counted), 0)


@transaction.atomic(savepoint=False)
def recount(images: QuerySet[Image]) -> None:
    """Recompute both counters. Call it in the transaction that changed the captions or their target."""
    # Without the lock, a claim that commits while this counts would be overwritten.
    lock(images)
    target = Subquery(
        Dataset.objects.filter(pk=OuterRef("dataset_id")).order_by().values("captions_per_image")
    )
    filling = _count(Caption.objects.filter(status__in=[*Caption.LIVE, Caption.Status.RETURNED]))
    claimed = _count(Claim.objects.filter(state=Claim.State.OPEN, is_rework=False))
    images.update(
        caption_count=_count(Caption.objects.filter(status__in=Caption.LIVE)),
        free_slots=target - filling - claimed,
    )
