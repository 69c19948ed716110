"""Deleting a whole dataset, with the files that nothing else uses."""

from typing import Any

from django.core.files.storage import default_storage
from django.db import transaction
from django.urls import reverse

from datasets.core.signals import dataset_deleting
from datasets.core.storage import delete_image
from datasets.exporting.jobs import discard_downloads
from datasets.importing.services import discard_uploads
from datasets.models import Dataset, Image, User, Vector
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
