"""Undoing a batch, which leaves the dataset as if it had not been imported, apart from people's work."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime

from django.db.models import Count, Exists, OuterRef, QuerySet
from django.utils import timezone

from datasets.core import slots
from datasets.core.copies import sources_of, update_copies
from datasets.core.services import change_settings
from datasets.core.signals import labels_changed
from datasets.core.storage import delete_unused_files, image_files_lock
from datasets.edits.changes import undo_activity
from datasets.edits.image_rows import delete_image_rows
from datasets.imports.plan import save_pending, should_wait
from datasets.imports.rewinding import rewind_fields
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
    Revision,
    Suggestion,
    Supply,
)
from datasets.snapshots.services import read_snapshot, snapshots_lock
from moco_common.errors import MocoError
from worker.context import JobContext

IMAGES_PER_STEP = 200
COUNTS = (
    "images_removed",
    "images_excluded",
    "images_kept",
    "images_shared",
    "captions_removed",
    "captions_kept",
    "labels_removed",
    "metadata_removed",
    "entries_waiting",
)


def undo_batch(*, batch: Batch, job: JobContext) -> dict[str, int]:
    """Take back what only this batch supplied, and return the counts. A stopped undo can be run again."""
    dataset = batch.dataset
    counts = Counter[str](job.state.get("counts", {}))
    with snapshots_lock(dataset):
        frozen = _frozen_since(dataset, batch.created_at)
        ids = [pk for pk in _images_of(batch) if pk > job.state.get("last_image", 0)]
        with image_files_lock():
            _delete_leaving_files(batch)
        for first in range(0, len(ids), IMAGES_PER_STEP):
            job.progress(first, len(ids), "Taking back what was imported")
            part = ids[first : first + IMAGES_PER_STEP]
            with image_files_lock():
                with job.writing():
                    counts.update(_undo_images(batch, part, frozen))
                    job.save_state(counts=counts, last_image=part[-1])
                _delete_leaving_files(batch)
    if activity := dataset.activities.filter(pk=batch.activity_id or 0).first():
        with suppress(MocoError):  # those labels have been put back or edited since
            undo_activity(activity=activity, user=job.row.created_by, writing=job.writing)
    with job.writing():
        Batch.objects.filter(pk=batch.pk).update(undone_at=timezone.now())
        _withdraw_waiting(batch)
        _restore_target(batch)
    return {name: counts[name] for name in COUNTS}


def _frozen_since(dataset: Dataset, moment: datetime) -> set[int]:
    """Return the images that a later snapshot holds, of this dataset or of one that is derived from it."""
    later = dataset.snapshots.filter(created_at__gte=moment)
    frozen = {image.id for snapshot in later for image in read_snapshot(snapshot)}
    for derived in dataset.derived.all():
        frozen |= sources_of(_frozen_since(derived, moment))
    return frozen


def _images_of(batch: Batch) -> list[int]:
    ids = set(Image.objects.filter(batch_id=batch.pk).values_list("id", flat=True))
    for model in (Supply, Caption, Label, Attribute):
        rows = model._default_manager.filter(batch_id=batch.pk, image__dataset=batch.dataset)
        ids.update(rows.values_list("image_id", flat=True))
    return sorted(ids)


def _delete_leaving_files(batch: Batch) -> None:
    """The hashes are committed with the deletion of their rows, so a kill in between loses track of none."""
    row = Batch.objects.filter(pk=batch.pk)
    if hashes := row.get().leaving_files:
        delete_unused_files(hashes)
        row.update(leaving_files=[])


def _undo_images(batch: Batch, ids: list[int], frozen: Collection[int]) -> Counter[str]:
    images = Image.objects.filter(pk__in=ids)
    slots.lock(images)
    supplies = defaultdict(list)
    for supply in Supply.objects.filter(image__in=ids).select_related("batch").order_by("id"):
        supplies[supply.image_id].append(supply)
    others = {pk: [supply for supply in supplies[pk] if supply.batch_id != batch.pk] for pk in ids}
    edited_captions = _edited_captions(ids)
    worked_on = _worked_on(batch, images, edited_captions)

    # Decide what becomes of the images that the batch made.
    counts = Counter[str]()
    leaving = []
    for image in images.filter(batch_id=batch.pk):
        heir = next((supply for supply in others[image.pk] if supply.has_file), None)
        if heir:
            images.filter(pk=image.pk).update(batch_id=heir.batch_id)
            counts["images_shared"] += 1
        elif image.pk in worked_on:
            counts["images_kept"] += 1
        else:
            leaving.append(image)
    counts["entries_waiting"] = _wait_again(
        batch, [supply for image in leaving for supply in others[image.pk]]
    )
    counts.update(_remove_images(batch, leaving, frozen))

    # Take its words out of those that stay.
    staying = images.exclude(pk__in=[image.pk for image in leaving])
    counts.update(_remove_captions(batch, staying, others, edited_captions))
    counts.update(_remove_unrecorded(batch, staying))
    counts.update(rewind_fields(batch, list(staying), supplies))
    batch.supplies.filter(image__in=ids).delete()
    slots.recount(images)
    update_copies(batch.dataset_id, ids)
    return counts


def _edited_captions(image_ids: list[int]) -> set[int]:
    """Return the captions that a person wrote, changed or decided on. An undone bulk edit does not count."""
    captions = Caption.objects.filter(image__in=image_ids)
    by_people = Counter(captions.exclude(changed_by=None).values_list("id", flat=True))
    revisions = Revision.objects.filter(caption__in=captions).exclude(changed_by=None)
    by_people.update(revisions.values_list("caption", flat=True))
    undone = Change.objects.filter(caption__in=captions, undone=True).values_list("caption")
    for pk, count in undone.annotate(Count("id")).order_by():
        by_people[pk] -= 2 * count  # one version for the edit, and one for its undoing
    written = captions.exclude(origin__in=[Origin.IMPORTED, Origin.TEMPLATE]).values_list("id", flat=True)
    return {*written, *+by_people}


def _worked_on(batch: Batch, images: QuerySet[Image], edited_captions: Collection[int]) -> set[int]:
    """Return the images that must stay, for people's work or for what an import without a record added."""
    replacements = batch.dataset.batches.exclude(activity_id=None).values("activity_id")
    from_others = {"batch_id__isnull": False}
    is_recorded = Exists(Supply.objects.filter(image=OuterRef("image"), batch=OuterRef("batch_id")))
    work: list[QuerySet] = [
        Caption.objects.filter(id__in=edited_captions),
        Change.objects.filter(undone=False, activity__is_split=False).exclude(activity__in=replacements),
        Claim.objects.filter(state=Claim.State.OPEN),
        Flag.objects.all(),
        Comment.objects.all(),
        GuidelineExample.objects.all(),
        Caption.objects.filter(~is_recorded, **from_others).exclude(batch_id=batch.pk),
        Label.objects.filter(**from_others).exclude(batch_id=batch.pk),
        Attribute.objects.filter(**from_others).exclude(batch_id=batch.pk),
    ]
    ids = list(images.values_list("id", flat=True))
    return _images_in(work, ids) | _used_elsewhere(ids)


def _images_in(work: list[QuerySet], image_ids: list[int]) -> set[int]:
    """Return those of the images that any of these rows belong to."""
    return {pk for rows in work for pk in rows.filter(image__in=image_ids).values_list("image_id", flat=True)}


def _used_elsewhere(image_ids: list[int]) -> set[int]:
    """Return the images that have a caption, a claim or a thread in a derived dataset."""
    copies = list(Image.objects.filter(source__in=image_ids).values_list("id", flat=True))
    if not copies:
        return set()
    work: list[QuerySet] = [
        Caption.objects.all(),
        Claim.objects.filter(state=Claim.State.OPEN),
        Flag.objects.all(),
        Comment.objects.all(),
        GuidelineExample.objects.all(),
    ]
    return sources_of(_images_in(work, copies) | _used_elsewhere(copies))


def _wait_again(batch: Batch, supplies: list[Supply]) -> int:
    """Let what other batches said about images that go wait for them again. Return how many entries do."""
    by_job: dict[int, list] = defaultdict(list)
    for supply in supplies:
        entries = json.loads(supply.entries)
        by_job[supply.batch.job_id] += [(file, content) for file, content in entries if should_wait(content)]
    return sum(
        save_pending(dataset=batch.dataset, entries=entries, job_id=job_id)
        for job_id, entries in by_job.items()
    )


def _remove_images(batch: Batch, images: list[Image], frozen: Collection[int]) -> Counter[str]:
    """Delete images. One that a snapshot holds stays as an empty, excluded row, which keeps its file."""
    counts = Counter(
        captions_removed=Caption.objects.filter(image__in=images, batch_id=batch.pk).count(),
        labels_removed=Label.objects.filter(image__in=images).count(),
        metadata_removed=Attribute.objects.filter(image__in=images).count(),
    )
    held = [image for image in images if image.pk in frozen]
    gone = [image for image in images if image.pk not in frozen]
    delete_image_rows([image.pk for image in gone])
    Batch.objects.filter(pk=batch.pk).update(leaving_files=sorted({image.sha256 for image in gone}))
    for model in (Caption, Label, Attribute, Suggestion, Supply):
        model._default_manager.filter(image__in=held).delete()
    newly_held = [image for image in held if not image.name.endswith(_undone_mark(image))]
    for image in newly_held:
        # Its name and id are free for the next import.
        name = image.name + _undone_mark(image)
        Image.objects.filter(pk=image.pk).update(name=name, external_id="", excluded=True)
    counts.update(images_removed=len(gone), images_excluded=len(newly_held))
    return counts


def _undone_mark(image: Image) -> str:
    return f" (undone, no. {image.pk})"


def _remove_captions(
    batch: Batch, images: QuerySet[Image], others: dict[int, list[Supply]], edited: Collection[int]
) -> Counter[str]:
    """Delete the batch's unedited captions, and hand those that another batch also supplied to that one."""
    by_image = defaultdict(list)
    for caption in Caption.objects.filter(image__in=images).order_by("id"):
        by_image[caption.image_id].append(caption)
    counts = Counter[str]()
    removed = []
    handed_over = defaultdict(list)
    for image_id, captions in by_image.items():
        supplied = [(supply.batch_id, _supplied_texts(supply)) for supply in others[image_id]]
        staying = Counter(_spaced(caption.text) for caption in captions if caption.batch_id != batch.pk)
        for caption in captions:
            if caption.batch_id != batch.pk:
                continue
            text = _spaced(caption.text)
            heir = next((batch_id for batch_id, texts in supplied if texts[text] > staying[text]), None)
            if heir:
                handed_over[heir].append(caption.pk)
                staying[text] += 1
            elif caption.pk in edited:
                counts["captions_kept"] += 1
            else:
                removed.append(caption.pk)
    for heir, ids in handed_over.items():
        Caption.objects.filter(id__in=ids).update(batch_id=heir)
    Caption.objects.filter(id__in=removed).delete()
    counts["captions_removed"] = len(removed)
    return counts


def _supplied_texts(supply: Supply) -> Counter[str]:
    """Count each text as often as the file that has it most often."""
    by_file: dict[str, Counter[str]] = defaultdict(Counter)
    for file, content in json.loads(supply.entries):
        by_file[file].update(_spaced(text) for text, *_ in content["captions"])
    texts = Counter[str]()
    for own in by_file.values():
        texts |= own
    return texts


def _spaced(text: str) -> str:
    return " ".join(text.split())


def _remove_unrecorded(batch: Batch, images: QuerySet[Image]) -> Counter[str]:
    """A batch of an earlier release has no supplies. Its labels and metadata hold its id instead."""
    labels = Label.objects.filter(image__in=images, batch_id=batch.pk)
    relabelled = sorted(set(labels.values_list("image_id", flat=True)))
    counts = Counter(
        labels_removed=labels.delete()[0],
        metadata_removed=Attribute.objects.filter(image__in=images, batch_id=batch.pk).delete()[0],
    )
    if relabelled:
        labels_changed.send(Label, image_ids=relabelled)
    return counts


def _withdraw_waiting(batch: Batch) -> None:
    """Delete the batch's waiting entries, but for those that another batch brought too."""
    standing = set(batch.dataset.batches.filter(undone_at=None).values_list("job_id", flat=True))
    own = batch.dataset.waiting.filter(job_id=batch.job_id)
    for pk, later_jobs in list(own.exclude(later_jobs=[]).values_list("id", "later_jobs")):
        if heirs := [job_id for job_id in later_jobs if job_id in standing]:
            own.filter(pk=pk).update(job_id=heirs[0], later_jobs=heirs[1:])
    own.delete()


def _restore_target(batch: Batch) -> None:
    """Put back a target that the batch lowered, unless the dataset is still made from labels alone."""
    dataset = batch.dataset
    dataset.refresh_from_db()
    if not batch.former_target or dataset.captions_per_image != 1:
        return
    with_labels = Supply.objects.filter(image__dataset=dataset, steps__has_key="labels")
    heir = with_labels.order_by("batch_id").values_list("batch_id", flat=True).first()
    if heir and not Caption.objects.filter(image__dataset=dataset, batch_id__lte=heir).exists():
        Batch.objects.filter(pk=heir).update(former_target=batch.former_target)
    else:
        change_settings(dataset=dataset, captions_per_image=batch.former_target)
    Batch.objects.filter(pk=batch.pk).update(former_target=None)
