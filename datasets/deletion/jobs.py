"""Deleting a whole dataset for good, with the files that nothing else uses."""

import time
from typing import Any

from django.core.files.storage import default_storage
from django.db import transaction
from django.urls import reverse

from datasets.core.copies import relatives
from datasets.core.signals import dataset_deleting
from datasets.core.storage import delete_unused_files, image_files_lock
from datasets.edits.image_rows import delete_image_rows
from datasets.exports.jobs import discard_downloads
from datasets.imports.services import discard_uploads
from datasets.models import (
    Dataset,
    Role,
    User,
)
from moco_common.errors import MocoError
from worker.context import JobContext
from worker.kinds import JobKind, NoParams
from worker.models import Job, jobs_of
from worker.services import cancel_job

BATCH = 200


DELETE_DATASET = JobKind("delete-dataset", NoParams, role=Role.ADMIN)


@transaction.atomic
def start_deletion(*, dataset: Dataset, confirmation: str, user: User) -> Job:
    if confirmation.strip() != dataset.slug:
        raise MocoError(f"Nothing was deleted. To confirm, type {dataset.slug}.")
    _refuse_a_source(dataset)
    for job in jobs_of(dataset).filter(status__in=Job.ACTIVE):
        cancel_job(job=job)
    dataset.members.clear()
    return DELETE_DATASET.start(
        NoParams(), title=f"Delete {dataset.name}", dataset=dataset, user=user, link=reverse("home")
    )


@DELETE_DATASET.handler
def delete_dataset(job: JobContext, params: NoParams) -> dict[str, Any]:
    """Delete the dataset. Files are deleted before their rows, so an interrupted run can be repeated."""
    dataset = Dataset.objects.filter(slug=job.row.scope).first()
    # After an attempt that died just before it finished, the slug may belong to a new dataset.
    if dataset is None or job.state.get("deleted"):
        return {}
    _refuse_a_source(dataset)
    _stop_other_jobs(job, dataset)
    total = dataset.images.count()
    for done in range(0, total, BATCH):
        job.progress(done, total, "Deleting images")
        images = dict(dataset.images.order_by("id").values_list("id", "sha256")[:BATCH])
        with image_files_lock():
            delete_unused_files(set(images.values()), leaving=images)
            with job.writing():
                delete_image_rows(images)
    dataset_deleting.send(Dataset, dataset=dataset)
    for relative in [dataset, *relatives(dataset)]:  # Their downloads may hold its captions.
        discard_downloads(relative)
    discard_uploads(dataset.uploads.all())
    for snapshot in dataset.snapshots.all():
        default_storage.delete(snapshot.file_name)
    with job.writing():
        # A new dataset can take the slug, and must not inherit these.
        Job.objects.filter(scope=dataset.slug).exclude(pk=job.id).delete()
        dataset.delete()
        job.save_state(deleted=True)
    return {"images": total}


def _refuse_a_source(dataset: Dataset) -> None:
    if names := ", ".join(derived.name for derived in dataset.derived.all()):
        raise MocoError(
            f"Nothing was deleted, because other datasets have its images. Delete these first: {names}."
        )


def _stop_other_jobs(job: JobContext, dataset: Dataset) -> None:
    """Cancel the dataset's jobs and wait for them, since a running one could store files after this."""
    others = jobs_of(dataset).filter(status__in=Job.ACTIVE).exclude(kind=job.row.kind)
    while running := list(others.all()):
        for other in running:
            cancel_job(job=other)
        job.progress(0, 0, "Waiting for the dataset's jobs to stop")
        job.sleep_until(time.monotonic() + 0.2)
