"""Of a dataset's identical files, people caption only one. The others are its spares."""

from django.db.models import Exists, F, OuterRef, Q

from datasets.models import Image


def is_spare() -> Exists:
    """Return a condition on images. The one to caption has the most captions, and else came first."""
    count = OuterRef("caption_count")
    goes_first = Q(caption_count__gt=count) | Q(caption_count=count, id__lt=OuterRef("pk"))
    # The sum keeps the database from searching by dataset, where the hash finds the twins at once.
    twins = Image.objects.alias(owner=F("dataset_id") + 0).filter(
        sha256=OuterRef("sha256"), owner=OuterRef("dataset_id"), excluded=False
    )
    return Exists(twins.filter(goes_first))
