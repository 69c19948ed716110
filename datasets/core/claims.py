"""Ending claims, which any edit that takes an image out of the queue must do."""

from django.db import transaction
from django.db.models import QuerySet

from datasets.core import slots
from datasets.models import Claim, Image


@transaction.atomic
def end_claims(*, claims: QuerySet[Claim]) -> None:
    """Give the slots back. Text can still be submitted to an ended claim."""
    claims = claims.filter(state=Claim.State.OPEN)
    image_ids = list(claims.values_list("image_id", flat=True))
    images = Image.objects.filter(id__in=image_ids)
    slots.lock(images)
    claims.filter(image_id__in=image_ids).update(state=Claim.State.ENDED)
    slots.recount(images)
