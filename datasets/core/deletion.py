"""Removing things for good: a whole dataset, or one image, with the files that nothing else uses."""

import hashlib
import time
from collections.abc import Collection
from typing import Any

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import F
from django.urls import reverse

from datasets.core import slots
from datasets.core.signals import dataset_deleting, texts_about_images
from datasets.core.storage import delete_unused_files, image_files_lock
from datasets.exporting.jobs import discard_downloads
from datasets.importing.services import discard_upload, discard_uploads, is_being_read, uploads_holding
from datasets.models import (
    Attribute,
    Caption,
    Claim,
    Dataset,
    Image,
    Revision,
    Snapshot,
    Suggestion,
    User,
    Vector,
)
from datasets.snapshots.services import read_snapshot, snapshots_lock, store_images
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
    discard_downloads(dataset)
    discard_uploads(dataset.uploads.all())
    for snapshot in dataset.snapshots.all():
        default_storage.delete(snapshot.file_name)
    with job.writing():
        # A new dataset can take the slug, and must not inherit these.
        Job.objects.filter(scope=dataset.slug).exclude(pk=job.id).delete()
        dataset.delete()
    return {"images": total}


def _stop_other_jobs(job: JobContext, dataset: Dataset) -> None:
    """Cancel the dataset's jobs and wait for them, since a running one could store files after this."""
    others = Job.objects.filter(scope=dataset.slug, status__in=Job.ACTIVE).exclude(kind=job.row.kind)
    while running := list(others.all()):
        for other in running:
            cancel_job(job=other)
        job.progress(0, 0, "Waiting for the dataset's jobs to stop")
        job.sleep_until(time.monotonic() + 0.2)


def delete_image_rows(image_ids: Collection[int]) -> None:
    """Delete images, with the cached vectors of every text that they have had. Call it in a transaction."""
    images = Image.objects.filter(pk__in=image_ids)
    slots.lock(images)
    texts = [
        *Caption.objects.filter(image__in=image_ids).values_list("text", flat=True),
        *Revision.objects.filter(caption__image__in=image_ids).values_list("text", flat=True),
        *Suggestion.objects.filter(image__in=image_ids).values_list("text", flat=True),
        *(text for _, own in texts_about_images.send(Image, image_ids=image_ids) for text in own or ()),
    ]
    texts += [" ".join(text.split()) for text in texts]  # as prompts are drawn from them
    keys = sorted({hashlib.sha256(text.encode()).hexdigest() for text in texts})
    for first in range(0, len(keys), 10_000):
        Vector.objects.filter(sha256__in=keys[first : first + 10_000]).delete()
    Suggestion.objects.filter(borrowed_from__in=image_ids).delete()  # copies of their captions
    images.delete()


def purge_image(*, image: Image) -> list[str]:
    """Purge the image, and return the steps that would remove the copies of its file that have to stay.

    The row goes last, so a purge that was cut short can be run again.
    """
    dataset, steps = image.dataset, []
    with snapshots_lock(dataset):
        Image.objects.filter(pk=image.pk).update(excluded=True)  # keeps it out of later snapshots
        for content_hash in set(dataset.snapshots.values_list("content_hash", flat=True)):
            _rewrite_snapshots(dataset, content_hash, image.pk)
    discard_downloads(dataset)
    if image.attributes.filter(name=Attribute.CLIP).exists():  # a preview may show it
        Job.objects.filter(kind="import", scope=dataset.slug, state__has_key="frames").update(state={})
    for owner, upload in uploads_holding(image.sha256):
        if owner == dataset and not is_being_read(dataset, upload):
            discard_upload(dataset=dataset, upload=upload)
        else:
            steps.append(f"discard an upload on the Import page of {owner.name}")
    with image_files_lock():
        delete_unused_files([image.sha256], leaving=[image.pk])
        with transaction.atomic():
            _remove_from_claims(image)
            delete_image_rows([image.pk])
    twins = Image.objects.filter(sha256=image.sha256).select_related("dataset")[:10]
    return [*(f"purge {twin.name} in {twin.dataset.name}" for twin in twins), *dict.fromkeys(steps)]


def _remove_from_claims(image: Image) -> None:
    """Remove the suggestions that were borrowed from the image from the copies that claims keep."""
    checks = image.dataset.claims.filter(decoy_from=image.pk)
    checks.filter(attention=Claim.Attention.SET).update(attention="")
    checks.update(decoy="")
    source = reverse("image-file", args=[image.pk, "thumb"])
    claims = image.dataset.claims.filter(suggestions__icontains=source)
    for pk, offered in list(claims.values_list("id", "suggestions")):
        kept = [each for each in offered if each.get("source_url") != source]
        Claim.objects.filter(pk=pk).update(suggestions=kept)


def _rewrite_snapshots(dataset: Dataset, content_hash: str, image_id: int) -> None:
    old = Snapshot(dataset=dataset, content_hash=content_hash)
    if next((each.id for each in read_snapshot(old) if each.id >= image_id), None) != image_id:
        return
    new = store_images(dataset, (each for each in read_snapshot(old) if each.id != image_id))
    dataset.snapshots.filter(content_hash=content_hash).update(
        content_hash=new.content_hash, counts=new.counts, purged_images=F("purged_images") + 1
    )
    default_storage.delete(old.file_name)
