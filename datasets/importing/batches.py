"""Following each import's batch, and taking it back where nobody has worked on it since."""

from collections import Counter
from contextlib import suppress
from typing import Any

from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from datasets.core import slots
from datasets.core.signals import labels_changed
from datasets.core.storage import delete_unused_files, image_files_lock
from datasets.edits.changes import undo_activity
from datasets.edits.image_rows import delete_image_rows
from datasets.models import (
    Attribute,
    Batch,
    Caption,
    Change,
    Claim,
    Comment,
    Dataset,
    Flag,
    GuidelineExample,
    Image,
    Label,
    Origin,
)
from datasets.snapshots.services import read_snapshot, snapshots_lock
from moco_common.errors import MocoError
from worker.context import JobContext

STEP = 200
BATCHES_SHOWN = 30


def batch_progress(dataset: Dataset) -> list[dict[str, Any]]:
    """Return the latest batches, each with its numbers of images and of fully captioned ones."""
    batches = list(dataset.batches.order_by("-id")[:BATCHES_SHOWN])
    images = Image.objects.filter(batch_id__in=[each.pk for each in batches], excluded=False)
    finished = Count("id", filter=Q(caption_count__gte=dataset.captions_per_image))
    counts = {
        row["batch_id"]: row for row in images.values("batch_id").annotate(images=Count("id"), done=finished)
    }
    return [{"batch": each, **counts.get(each.pk, {"images": 0, "done": 0})} for each in batches]


def undo_batch(*, batch: Batch, job: JobContext) -> dict[str, int]:
    """Remove what a batch added, and return the counts. An image that was worked on stays whole.

    An image that a snapshot holds is excluded instead, so that the snapshot keeps its file.
    """
    dataset, counts = batch.dataset, Counter[str]()
    if activity := dataset.activities.filter(pk=batch.activity_id or 0).first():
        with suppress(MocoError):  # those labels have been put back or edited since
            undo_activity(activity=activity, user=job.row.created_by, writing=job.writing)
    own = dataset.images.filter(batch_id=batch.pk)
    with snapshots_lock(dataset):
        later = dataset.snapshots.filter(created_at__gte=batch.created_at)
        frozen = {image.id for snapshot in later for image in read_snapshot(snapshot)}
        ids = list(own.order_by("id").values_list("id", flat=True))
        for first in range(0, len(ids), STEP):
            job.progress(first, len(ids), "Removing images")
            part = own.filter(pk__in=ids[first : first + STEP])
            with image_files_lock():
                with job.writing():
                    slots.lock(part)
                    untouched = dict(_untouched(part, batch).values_list("id", "sha256"))
                    gone = {pk: sha256 for pk, sha256 in untouched.items() if pk not in frozen}
                    delete_image_rows(gone)
                    counts["images_excluded"] += part.filter(pk__in=list(untouched)).update(excluded=True)
                    slots.recount(part)
                delete_unused_files(set(gone.values()))
            counts["images_removed"] += len(gone)
    counts["images_kept"] = len(ids) - counts["images_removed"] - counts["images_excluded"]
    counts.update(_remove_from_other_images(batch, job))
    with job.writing():
        dataset.waiting.filter(job_id=batch.job_id).delete()
        Batch.objects.filter(pk=batch.pk).update(undone_at=timezone.now())
    return dict(counts)


def _untouched(images: QuerySet[Image], batch: Batch) -> QuerySet[Image]:
    as_made = Q(version=1) & (Q(batch_id=batch.pk) | Q(origin=Origin.TEMPLATE))
    work: list[QuerySet] = [
        Caption.objects.exclude(as_made),
        Label.objects.exclude(batch_id=batch.pk),
        Attribute.objects.exclude(batch_id=batch.pk),
        Change.objects.filter(undone=False),
        Claim.objects.filter(state=Claim.State.OPEN),
        Flag.objects.all(),
        Comment.objects.all(),
        GuidelineExample.objects.all(),
    ]
    return images.filter(*(~Exists(rows.filter(image=OuterRef("pk"))) for rows in work))


def _remove_from_other_images(batch: Batch, job: JobContext) -> Counter[str]:
    """Delete the unedited captions, labels and metadata that the batch gave to images that were there."""
    others, counts = batch.dataset.images.exclude(batch_id=batch.pk), Counter[str]()
    added: dict[str, QuerySet] = {
        "captions_removed": Caption.objects.filter(version=1),
        "labels_removed": Label.objects.all(),
        "metadata_removed": Attribute.objects.all(),
    }
    for name, rows in added.items():
        rows = rows.filter(batch_id=batch.pk)
        ids = sorted(set(rows.filter(image__in=others).values_list("image_id", flat=True)))
        for first in range(0, len(ids), STEP):
            job.progress(first, len(ids), "Removing what was added to other images")
            with job.writing():
                slots.lock(images := Image.objects.filter(pk__in=(part := ids[first : first + STEP])))
                counts[name] += rows.filter(image__in=part).delete()[1].get(rows.model._meta.label, 0)
                if rows.model is Label:
                    labels_changed.send(Label, image_ids=part)
                slots.recount(images)
    return counts
