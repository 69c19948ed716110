"""The two counters on an image. Claims take slots by conditional UPDATE; every other change recounts."""

from django.db import connection, transaction
from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from datasets.models import Caption, Claim, Dataset, Image


def lock(images: QuerySet[Image]) -> None:
    """Take the images' row locks, always before those of their claims and captions, and in id order."""
    if connection.features.has_select_for_update:  # SQLite's transactions already exclude each other
        list(images.select_for_update(of=["self"], no_key=True).order_by("id").values_list("id"))


def _count(rows: QuerySet) -> Coalesce:
    counted = rows.filter(image=OuterRef("pk")).order_by().values("image").annotate(n=Count("*")).values("n")
    return Coalesce(Subquery(counted), 0)


@transaction.atomic(savepoint=False)
def recount(images: QuerySet[Image]) -> None:
    """Call it in the transaction that added or changed captions, or changed the dataset's target."""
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
