"""Removing an image for good: from the dataset, its snapshots, its downloads and storage."""

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import F

from datasets.core import slots
from datasets.core.storage import delete_image
from datasets.exporting.jobs import discard_downloads
from datasets.models import Dataset, Image, Snapshot, Vector
from datasets.snapshots.services import read_snapshot, store_images


def purge_image(*, image: Image) -> list[Image]:
    """Return the other images that have the same bytes, and so keep the file in storage.

    The row goes last, so a purge that was cut short can be run again.
    """
    dataset, row = image.dataset, Image.objects.filter(pk=image.pk)
    row.update(excluded=True)  # keeps it out of snapshots taken from now on
    for content_hash in set(dataset.snapshots.values_list("content_hash", flat=True)):
        _rewrite_snapshots(dataset, content_hash, image.pk)
    discard_downloads(dataset)
    twins = list(Image.objects.filter(sha256=image.sha256).exclude(pk=image.pk).select_related("dataset"))
    if not twins:
        delete_image(image.sha256)
        Vector.objects.filter(sha256=image.sha256).delete()
    with transaction.atomic():
        slots.lock(row)
        row.delete()
    return twins


def _rewrite_snapshots(dataset: Dataset, content_hash: str, image_id: int) -> None:
    old = Snapshot(dataset=dataset, content_hash=content_hash)
    if next((each.id for each in read_snapshot(old) if each.id >= image_id), None) != image_id:
        return
    new = store_images(dataset, (each for each in read_snapshot(old) if each.id != image_id))
    dataset.snapshots.filter(content_hash=content_hash).update(
        content_hash=new.content_hash, counts=new.counts, purged_images=F("purged_images") + 1
    )
    default_storage.delete(old.file_name)
