from collections.abc import Sequence

from django.db import transaction
from django.db.models import QuerySet

from datasets.claims.services.claims import forget_skips
from datasets.core import slots
from datasets.core.claims import end_claims
from datasets.models import Assignment, Claim, Image, User


@transaction.atomic
def assign_images(*, images: QuerySet[Image], people: Sequence[User]) -> int:
    """Reserve the images for these users, or open them to all if none is given. Return how many.

    Other people lose their claims on them, and these users get even those that they have skipped.
    """
    slots.lock(images)
    image_ids = list(images.values_list("id", flat=True))
    Assignment.objects.filter(image__in=images).delete()
    rows = (Assignment(image_id=image_id, user=user) for image_id in image_ids for user in people)
    Assignment.objects.bulk_create(rows, batch_size=2000)
    if people:
        claims = Claim.objects.filter(image__in=images)
        end_claims(claims=claims.filter(is_rework=False).exclude(user__in=people))
        forget_skips(claims=claims.filter(user__in=people))
    return len(image_ids)
