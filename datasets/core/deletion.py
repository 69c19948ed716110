"""Removing things for good: a whole dataset, or one image, with the files that nothing else uses."""

from typing import Any

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import F
from django.urls import reverse

from datasets.core import slots
from datasets.core.signals import dataset_deleting
from datasets.core.storage import delete_image
from datasets.exporting.jobs import discard_downloads
from datasets.importing.services import discard_uploads
from datasets.models import Dataset, Image, Snapshot, User, Vector
from datasets.snapshots.services import read_snapshot, store_images
from moco_common.errors import MocoError
from worker.context import JobContext
from worker.models import Job
from worker.registry import job_kind
from worker.services import cancel_job, start_job

BATCH = 200


@transaction.atomic
def start_deletion(*, dataset: Dataset, confirmation: str, user: User) -> Job:
    if confirmation.strip() != dataset.slug:
        raise MocoError(f"Nothing was deleted. To confirm, type {dataset.slug}.")
    for job in Job.objects.filter(scope=dataset.slug, status__in=Job.ACTIVE):
        cancel_job(job=job)
    dataset.members.clear()
    title, params = f"Delete {dataset.name}", {"dataset": dataset.pk}
    return start_job(
        kind="delete-dataset", title=title, params=params, scope=dataset.slug, user=user, link=reverse("home")
    )


@job_kind("delete-dataset")
def delete_dataset(job: JobContext) -> dict[str, Any]:
    """Delete the dataset. Files are deleted before their rows, so an interrupted run can be repeated."""
    dataset = Dataset.objects.filter(pk=job.params["dataset"]).first()
    if dataset is None:
        return {}
    total = dataset.images.count()
    for done in range(0, total, BATCH):
        job.progress(done, total, "Deleting images")
        images = dict(dataset.images.order_by("id").values_list("id", "sha256")[:BATCH])
        used = Image.objects.filter(sha256__in=images.values()).exclude(pk__in=images)
        unused = set(images.values()) - set(used.values_list("sha256", flat=True))
        for sha256 in unused:
            delete_image(sha256)
        with job.writing():
            Vector.objects.filter(sha256__in=unused).delete()
            Image.objects.filter(pk__in=images).delete()
    dataset_deleting.send(Dataset, dataset=dataset)
    discard_downloads(dataset)
    discard_uploads(dataset.uploads.all())
    for snapshot in dataset.snapshots.all():
        default_storage.delete(snapshot.file_name)
    with job.writing():
        # A new dataset can take the slug, and must not inherit these.
        Job.objects.filter(scope=dataset.slug).exclude(pk=job.id).delete()
        dataset.delete()
    return {"images": total}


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
