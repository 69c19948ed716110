"""Keeps an `auto` in the worker's memory and in step with its dataset, so that a new caption costs little."""

import time

from cachetools import LRUCache
from django.db.models import Max, QuerySet

from captioning.captioners.auto import AutoCaptioner
from captioning.captioners.outcomes import confidence_shifts
from captioning.captioners.rules import TeamRules
from captioning.captioners.sources import sources_digest
from captioning.embeddings.services import cached_keys, image_vectors
from captioning.models import Learning
from captioning.training.data import frozen
from datasets.core.borrowing import lending_images
from datasets.models import Dataset, Image, Revision, Split
from datasets.snapshots.services import frozen_images
from moco_common.caches import bounded_cache
from worker.context import JobContext
from worker.db.id_lists import id_list

KEPT_DATASETS = 2
RETRY_SECONDS = 600
ENCODING_BATCH_SIZE = 16
CALIBRATION_BATCH_SIZE = 4


def source_dataset_ids(dataset: Dataset) -> list[int]:
    """Return the ids of the datasets whose captions this one's suggestions learn from."""
    return [dataset.pk, Learning.of(dataset).start_from_id or dataset.pk]


def captioned_images(dataset: Dataset) -> QuerySet[Image]:
    """Return the images that a dataset's suggestions learn from."""
    return lending_images().filter(dataset__in=source_dataset_ids(dataset), caption_count__gt=0)


def last_revision() -> int:
    return Revision.objects.aggregate(last=Max("id"))["last"] or 0


class LiveAuto:
    """Each method does a few seconds' work at most, so that the job can see to people in between."""

    def __init__(self, dataset: Dataset, job: JobContext) -> None:
        self.dataset = dataset
        self.auto = AutoCaptioner(dataset, job)
        self.sources = sources_digest(dataset)
        self.unencoded: list[str] = []  # the hashes of captioned images that wait for their vectors
        self.encoded_images: object = None  # a summary of the dataset's images, when all last had vectors
        self._counts: dict[int, int] = {}
        self._revision = last_revision()
        self._calibrated_at = 0  # the size of the gallery at that time
        self._prepared: set[int] = set()

    def should_retry_weights(self) -> bool:
        """Say whether it lacks a model, and someone has since saved the settings, or a while has passed."""
        failed_at = self.auto.sources.failed_at
        if failed_at is not None and time.monotonic() - failed_at > RETRY_SECONDS:
            return True
        return bool(self.auto.warnings) and not Learning.of(self.dataset).missing_weights

    @property
    def stage(self) -> tuple[int, int, bool]:
        """Changes when it has learned more from the same captions."""
        return self.auto.known.fitted_size, self._calibrated_at, bool(self.unencoded)

    def read_team_record(self) -> None:
        """Take in the classes that the labels now have, and what people did with the latest suggestions."""
        self.auto.rules = TeamRules(self.dataset)
        self.auto.shifts = confidence_shifts(self.dataset)

    def take_in_changes(self, job: JobContext) -> None:
        """Learn what has changed since the last call, encoding a few of the images that have no vectors."""
        revision = last_revision()
        revised = Revision.objects.filter(id__gt=self._revision).values_list("caption__image", flat=True)
        for pk in self._counts.keys() & set(revised):
            self._counts[pk] = 0
        counts = dict(captioned_images(self.dataset).values_list("id", "caption_count"))
        changed = [pk for pk, count in counts.items() if self._counts.get(pk) != count]
        hashes = dict(Image.objects.filter(pk__in=id_list(changed)).values_list("id", "sha256"))
        wanted = list(dict.fromkeys(hashes.values()))
        names = self.auto.encoders.names
        ready = set.intersection(*(cached_keys(wanted, name) for name in names))
        unencoded = [sha256 for sha256 in wanted if sha256 not in ready]
        for name in names:
            image_vectors(unencoded[:ENCODING_BATCH_SIZE], name, job=job)
        ready.update(unencoded[:ENCODING_BATCH_SIZE])
        taken = [pk for pk in hashes if hashes[pk] in ready]
        gone = self._counts.keys() - counts.keys()
        if taken or gone:
            self.auto.known.learn(frozen(taken), job, forget=gone)
            self._counts |= {pk: counts[pk] for pk in taken}
            for pk in gone:
                del self._counts[pk]
        self._revision = revision
        self.unencoded = unencoded[ENCODING_BATCH_SIZE:]

    def calibrate_further(self, job: JobContext) -> bool:
        """Take a step toward a ranker that fits the gallery. Returns whether there was one to take."""
        if self._calibrated_at == self.auto.known.fitted_size:
            return False
        validation = self.dataset.images.filter(excluded=False, split=Split.VAL, caption_count__gt=0)
        images = self.auto.held_out(frozen_images(validation))
        waiting = [image for image in images if image.id not in self._prepared][:CALIBRATION_BATCH_SIZE]
        if waiting and (
            self.auto.sources.checker
            or self.auto.encoders.image_text
            or not all(self.auto.is_written(images))
        ):
            list(self.auto.pools(waiting, job))  # This fills the caches.
            self._prepared.update(image.id for image in waiting)
        else:
            self.auto.calibrate(images, job)
            self._calibrated_at = self.auto.known.fitted_size
        return True


loaded: LRUCache[object, LiveAuto] = bounded_cache(KEPT_DATASETS)


def live_auto(dataset: Dataset, job: JobContext) -> LiveAuto:
    """Return this process's `LiveAuto` for a dataset. It is made anew when the dataset's sources change."""
    key = dataset.pk, dataset.created_at
    live = loaded.pop(key, None)
    if live is None or live.sources != sources_digest(dataset) or live.should_retry_weights():
        del live  # freed before its successor is loaded
        live = LiveAuto(dataset, job)
    loaded[key] = live
    return live
