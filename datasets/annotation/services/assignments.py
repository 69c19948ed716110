from collections.abc import Sequence

from django.db import transaction
from django.db.models import QuerySet

from datasets.models import Assignment, Image, User


@transaction.atomic
def assign_images(*, images: QuerySet[Image], people: Sequence[User]) -> int:
    """Reserve the images for these users, or open them to all if none is given. Return how many."""
    image_ids = list(images.values_list("id", flat=True))
    Assignment.objects.filter(image__in=images).delete()
    rows = (Assignment(image_id=image_id, user=user) for image_id in image_ids for user in people)
    Assignment.objects.bulk_create(rows, batch_size=2000)
    return len(image_ids)
