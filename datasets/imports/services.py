"""Files sent from a browser. They go through storage, since the worker may be on another machine."""

import hashlib
from contextlib import ExitStack, suppress
from datetime import timedelta
from functools import partial
from typing import Any
from uuid import UUID

from django.core.files import File
from django.core.files.storage import default_storage
from django.db.models import Count, Max, Min, Q, QuerySet, Sum
from django.utils import timezone

from datasets.core.storage import original_name
from datasets.formats.records import Limits, SourceFile
from datasets.formats.sources import READ_ERRORS, Source, is_archive, open_archive
from datasets.formats.values import MAX_NAME_LENGTH
from datasets.imports.importer import configured_limits
from datasets.imports.kinds import IMPORT
from datasets.models import Dataset, Split, UploadedFile
from moco_common.errors import MocoError
from moco_common.text import storable
from worker.models import Job

KEPT_FOR = timedelta(days=7)
TEST_PERCENT = 20
ENOUGH_TEST_IMAGES = 5000


def receive_files(*, dataset: Dataset, upload: UUID, files: list[tuple[str, File]]) -> None:
    """Store uploaded (relative name, content) pairs. A batch that is sent again replaces itself."""
    if not dataset.uploads.filter(upload=upload).exists():  # a new upload clears out abandoned ones
        discard_uploads(UploadedFile.objects.filter(created_at__lt=timezone.now() - KEPT_FOR))
    rows = {}
    for sent_name, content in files:
        name = storable(sent_name)[: MAX_NAME_LENGTH + 1]
        stored_as = f"uploads/{dataset.pk}/{upload.hex}-{hashlib.sha256(name.encode()).hexdigest()[:32]}"
        default_storage.save(stored_as, content)
        rows[name] = UploadedFile(
            dataset=dataset, upload=upload, name=name, stored_as=stored_as, size=content.size
        )
    UploadedFile.objects.bulk_create(
        rows.values(), update_conflicts=True, update_fields=["size"], unique_fields=["stored_as"]
    )


def upload_name(slug: str, upload: str) -> str:
    """Name an upload after its one folder or file, or else after the first of them."""
    names = UploadedFile.objects.filter(dataset__slug=slug, upload=upload).values_list("name", flat=True)
    first, *others = sorted({name.partition("/")[0] for name in names}) or ["uploaded files"]
    return f"{first[:100]} and {len(others):,} more" if others else first[:100]


def open_upload(slug: str, upload: str, limits: Limits, stack: ExitStack, encoding: str = "") -> Source:
    """Return an upload's files. A single folder or zip is opened, so that paths start inside it."""
    rows = list(UploadedFile.objects.filter(dataset__slug=slug, upload=upload).order_by("name"))
    if not rows:
        raise MocoError("The uploaded files are gone: they were imported, discarded or over a week old.")
    folder = rows[0].name.partition("/")[0]
    sent = Source(folder if all(row.name.startswith(f"{folder}/") for row in rows) else "")
    for row in rows:
        opener: Any = partial(default_storage.open, row.stored_as)
        sent.add(row.name.removeprefix(f"{sent.name}/"), row.size, opener)
    zips = [] if sent.name else [f for f in sent.files if f.path.lower().endswith(".zip") and is_archive(f)]
    sent.files = [file for file in sent.files if file not in zips]
    for file in zips:
        archive = open_archive(file, limits, stack, encoding)
        prefix = f"{archive.name}/" if len(zips) > 1 else ""
        sent.name = sent.name if prefix else archive.name
        sent.files += [member._replace(path=prefix + member.path) for member in archive.files]
        sent.problems += archive.problems
    return sent


def discard_uploads(files: QuerySet[UploadedFile]) -> None:
    for stored_as in files.values_list("stored_as", flat=True):
        default_storage.delete(stored_as)
    files.delete()


def waiting_uploads(dataset: Dataset) -> QuerySet:
    """Return each upload that has not been imported, newest first, with its first name, size and time."""
    uploads = dataset.uploads.values("upload")
    totals = uploads.annotate(first_name=Min("name"), files=Count("id"), bytes=Sum("size"))
    return totals.annotate(sent=Max("created_at")).order_by("-sent")


def is_being_read(dataset: Dataset, upload: UUID) -> bool:
    imports = IMPORT.of(dataset).filter(status__in=Job.ACTIVE)
    return imports.filter(params__upload=str(upload)).exists()


def discard_upload(*, dataset: Dataset, upload: UUID) -> None:
    if is_being_read(dataset, upload):
        raise MocoError("This upload is being read. Cancel its job or wait for it first.")
    discard_uploads(dataset.uploads.filter(upload=upload))


def uploads_holding(sha256: str) -> list[tuple[Dataset, UUID]]:
    """Return the waiting uploads of all datasets that hold a stored image's bytes, loose or in a zip."""
    name = original_name(sha256)
    size = default_storage.size(name) if default_storage.exists(name) else None

    def is_copy(file: SourceFile) -> bool:
        if size not in (None, file.size):
            return False
        with suppress(*READ_ERRORS), file.open() as stream:
            return hashlib.sha256(stream.read()).hexdigest() == sha256
        return False

    found = {}
    suspects = Q(name__iendswith=".zip") | Q(size=size) if size else Q()
    for row in UploadedFile.objects.filter(suspects).select_related("dataset"):
        opener: Any = partial(default_storage.open, row.stored_as)
        file = SourceFile(row.name, row.size, opener)
        with ExitStack() as stack, suppress(MocoError, FileNotFoundError):  # no import could read it either
            files = open_archive(file, configured_limits(), stack).files if is_archive(file) else [file]
            if any(map(is_copy, files)):
                found[row.upload] = row.dataset
    return [(dataset, upload) for upload, dataset in found.items()]


def clear_waiting(*, dataset: Dataset, last_id: int) -> int:
    """Delete the entries that wait for their images, up to the last one that was shown. Return how many."""
    return dataset.waiting.filter(pk__lte=last_id).delete()[0]


def suggested_test_percent(dataset: Dataset, report: dict[str, Any]) -> int:
    """Return the share to set aside of a preview's images, if the captioning is yet to begin. Otherwise 0."""
    images = report.get("images_added", 0)
    is_captioned = report.get("captions_added", 0) >= images / 2
    if is_captioned or dataset.source_id or report.get("splits_set"):
        return 0
    if dataset.images.filter(Q(caption_count__gt=0) | Q(listed_split=Split.TEST)).exists():
        return 0
    return max(1, min(TEST_PERCENT, 100 * ENOUGH_TEST_IMAGES // images))
