"""Keeps a large dataset's search keys on the worker's disk, so that a restart need not make them again."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
from django.conf import settings
from django.db.models import QuerySet
from django.dispatch import receiver

from captioning.ml.neighbours.index import NeighbourIndex
from captioning.models import WeightsRevision
from captioning.search.keys import Part, hashes_of
from datasets.core.signals import images_deleting
from datasets.models import Dataset, Image
from moco_common import __version__
from worker.context import JobContext
from worker.db.id_lists import fetch_ids


class Stored(NamedTuple):
    part: Part
    arrays: dict[str, np.ndarray]  # what was fitted to make the keys


class Shelf:
    """The place of one kind of a dataset's keys. It is only a cache: what does not fit is thrown away."""

    def __init__(self, dataset: Dataset, kind: str, encoders: list[str]) -> None:
        self.dataset = dataset
        self.encoders = encoders
        self.folder = _dataset_folder(dataset.pk) / kind

    def write(self, part: Part, arrays: Mapping[str, Any], job: JobContext) -> None:
        job.progress(0, 0, "Storing the search index")
        ids, index = part
        try:
            with tempfile.TemporaryDirectory(dir=settings.FILE_UPLOAD_TEMP_DIR) as scratch:
                draft = Path(scratch, "index")
                draft.mkdir()
                index.save(draft)
                np.savez(draft / "fitted.npz", ids=ids, stamp=self._stamp(ids), **arrays)
                shutil.rmtree(self.folder, ignore_errors=True)
                self.folder.parent.mkdir(parents=True, exist_ok=True)
                draft.rename(self.folder)
        except (OSError, RuntimeError) as error:  # Faiss raises the second.
            job.log(f"The search index could not be stored, so a restart will make it again: {error}")

    def read(self, image_count: int, most_growth: float) -> Stored | None:
        """Return what was stored, unless an image of it has gone or the dataset has outgrown it."""
        try:
            with np.load(self.folder / "fitted.npz") as file:
                arrays = dict(file)
            ids = arrays.pop("ids")
            is_current = arrays.pop("stamp") == self._stamp(ids) and image_count < most_growth * len(ids)
            if is_current and np.isin(ids, fetch_ids(self.dataset.images.all())).all():
                return Stored((ids, NeighbourIndex.load(self.folder)), arrays)
        except (OSError, ValueError, KeyError, EOFError, RuntimeError, BadZipFile):
            pass  # It is missing, or a crash has cut it short.
        shutil.rmtree(self.folder, ignore_errors=True)
        return None

    def _stamp(self, ids: np.ndarray) -> str:
        """Hash what the keys depend on. After a restore, an id can belong to another file."""
        revisions = WeightsRevision.objects.filter(name__in=self.encoders).order_by("name")
        facts = [__version__, self.dataset.created_at.isoformat(), self.encoders, hashes_of(ids[-100:])]
        return hashlib.sha256(
            json.dumps([facts, list(revisions.values_list("revision"))]).encode()
        ).hexdigest()


def _dataset_folder(dataset_id: int) -> Path:
    return settings.MOCO_DATA_DIR / "search" / str(dataset_id)


@receiver(images_deleting)
def forget_keys(images: QuerySet[Image], **_: Any) -> None:
    """A purged image leaves no vector behind. A worker elsewhere drops its copy when it next reads it."""
    for dataset_id in images.order_by().values_list("dataset", flat=True).distinct():
        shutil.rmtree(_dataset_folder(dataset_id), ignore_errors=True)
