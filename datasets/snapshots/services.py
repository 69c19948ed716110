"""Taking and reading snapshots. One is a gzipped file with a JSON line for each image."""

import gzip
import hashlib
import io
import json
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import islice, starmap
from typing import IO, NamedTuple

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.db.models import Exists, Max, OuterRef, QuerySet

from datasets.core.attributes import as_fields
from datasets.core.captions import one_line
from datasets.models import Attribute, Caption, Dataset, Image, Label, Origin, Revision, Snapshot, User
from datasets.models.captions import TEMPLATE_EDITED
from moco_common.errors import MocoError
from worker.db.connection import repeatable_read
from worker.db.id_lists import id_list
from worker.db.locks import named_lock

BATCH = 2000


class FrozenCaption(NamedTuple):
    id: int
    version: int
    text: str
    status: str
    origin: str
    suggestion_model: str
    external_id: str
    author_id: int | None = None  # not in files of version 1
    guidelines_version: int | None = None  # written only if the caption was written under some


class FrozenLabel(NamedTuple):
    name: str
    xmin: float | None
    ymin: float | None
    xmax: float | None
    ymax: float | None
    is_crowd: bool = False  # written only if true


class FrozenImage(NamedTuple):
    id: int
    name: str
    external_id: str
    sha256: str
    width: int
    height: int
    split: str
    metadata: dict  # tags and named values are under "fields"
    labels: list[FrozenLabel]
    captions: list[FrozenCaption]


def snapshots_lock(dataset: Dataset) -> AbstractContextManager[None]:
    """Give snapshots taken at once different numbers, and keep a purge from missing one that is half made."""
    return named_lock(f"snapshots-{dataset.pk % 16}")  # a few lock files serve any number of datasets


def take_snapshot(*, dataset: Dataset, name: str = "", user: User | None = None) -> Snapshot:
    """Freeze the dataset as it is now. An equal snapshot is reused. Call it outside a transaction."""
    if len(name := one_line(name)) > 200:
        raise MocoError("A snapshot's name has at most 200 characters.")
    with snapshots_lock(dataset):
        with repeatable_read():
            draft = store_images(dataset, current_images(dataset))
        draft.created_by = user
        snapshot = dataset.snapshots.filter(content_hash=draft.content_hash).first()
        if snapshot is None or (name and snapshot.name not in ("", name)):
            snapshot = draft
            snapshot.number = (dataset.snapshots.aggregate(last=Max("number"))["last"] or 0) + 1
        snapshot.name = name or snapshot.name
        snapshot.save()
    return snapshot


def get_snapshot(dataset: Dataset, number: int) -> Snapshot:
    try:
        return dataset.snapshots.get(number=number)
    except Snapshot.DoesNotExist:
        raise MocoError(f"{dataset.slug} has no snapshot {number}.") from None


def read_snapshot(snapshot: Snapshot, splits: Collection[str] | None = None) -> Iterator[FrozenImage]:
    """Yield the snapshot's images in id order, including those with no captions."""
    with default_storage.open(snapshot.file_name) as file, gzip.open(file, "rt", encoding="utf-8") as lines:
        for line in lines:
            *fields, labels, captions = json.loads(line)
            image = FrozenImage._make(
                [*fields, list(starmap(FrozenLabel, labels)), list(starmap(FrozenCaption, captions))]
            )
            if splits is None or image.split in splits:
                yield image


def store_images(dataset: Dataset, images: Iterable[FrozenImage]) -> Snapshot:
    """Store a snapshot's file, and return its row unsaved."""
    with tempfile.TemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR) as file:
        content_hash, counts = _write_rows(images, file)
        draft = Snapshot(dataset=dataset, content_hash=content_hash, counts=counts)
        if not default_storage.exists(draft.file_name):
            default_storage.save(draft.file_name, File(file))
    return draft


def _write_rows(images: Iterable[FrozenImage], file: IO[bytes]) -> tuple[str, dict[str, dict[str, int]]]:
    digest = hashlib.sha256()
    counts: dict[str, dict[str, int]] = defaultdict(lambda: {"images": 0, "captioned": 0, "captions": 0})
    encode = json.JSONEncoder(separators=(",", ":"), sort_keys=True, check_circular=False).encode
    with io.BufferedWriter(
        gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0), 1 << 16
    ) as packed:
        for image in images:
            # Without these last fields, a snapshot that has no use for them keeps its hash in every release.
            labels = [label if label.is_crowd else label[:-1] for label in image.labels]
            captions = [caption if caption.guidelines_version else caption[:-1] for caption in image.captions]
            line = encode([*image[:-2], labels, captions]).encode() + b"\n"
            digest.update(line)
            packed.write(line)
            counts[image.split]["images"] += 1
            counts[image.split]["captioned"] += bool(image.captions)
            counts[image.split]["captions"] += len(image.captions)
    return digest.hexdigest(), dict(counts)


def current_images(dataset: Dataset) -> Iterator[FrozenImage]:
    """Yield the dataset's included images as they are now, in id order."""
    return frozen_images(dataset.images.filter(excluded=False))


def frozen_images(images: QuerySet[Image]) -> Iterator[FrozenImage]:
    """Yield these images as they are now, in id order, with their labels and live captions."""
    rows = images.order_by("id").values_list(*FrozenImage._fields[:-2]).iterator(BATCH)
    while batch := list(islice(rows, BATCH)):
        in_batch = {"image_id__in": id_list([row[0] for row in batch])}
        labels = defaultdict(list)
        captions = defaultdict(list)
        attributes = defaultdict(list)
        for image_id, name, value in Attribute.objects.filter(**in_batch).values_list(
            "image_id", "name", "value"
        ):
            attributes[image_id].append((name, value))
        for image_id, *fields in (
            Label.objects.filter(**in_batch)
            .order_by("image_id", "id")
            .values_list("image_id", *FrozenLabel._fields)
        ):
            labels[image_id].append(FrozenLabel._make(fields))
        live = Caption.objects.filter(status__in=Caption.LIVE, **in_batch).order_by("image_id", "id")
        frozen = [
            (row[0], FrozenCaption._make(row[1:]))
            for row in live.values_list("image_id", *FrozenCaption._fields)
        ]
        rewritten = _rewritten_templates(caption for _, caption in frozen)
        for image_id, caption in frozen:
            captions[image_id].append(
                caption._replace(origin=TEMPLATE_EDITED) if caption.id in rewritten else caption
            )
        for row in batch:
            image = FrozenImage._make([*row, labels[row[0]], captions[row[0]]])
            if image.id in attributes:
                image.metadata["fields"] = as_fields(attributes[image.id])
            yield image


def _rewritten_templates(captions: Iterable[FrozenCaption]) -> set[int]:
    """Return the ids of the template captions whose text is a person's, and none that the template wrote."""
    revised = [
        caption.id for caption in captions if caption.version > 1 and caption.origin == Origin.TEMPLATE
    ]
    if not revised:
        return set()
    as_written = Revision.objects.filter(caption=OuterRef("pk"), changed_by=None, text=OuterRef("text"))
    changed = Caption.objects.filter(~Exists(as_written), id__in=id_list(revised), changed_by__isnull=False)
    return set(changed.values_list("id", flat=True))
