"""The background job that keeps suggestions, completions and the queue's order up to date.

It works in short steps, and each step does the most urgent thing: first the images that people are about to
see, then learning, and the rest of the dataset last. Only the images just ahead of people are ranked again
after a new caption. The others are when people come near them.
"""

import hashlib
import json
import time
from collections.abc import Sequence
from functools import partial
from itertools import compress
from typing import Any

from django.db.models import Count, Exists, Max, OuterRef, Sum
from django.urls import reverse

from captioning.captioners.promotion import evaluate_new_models
from captioning.captioners.sources import sources_digest
from captioning.embeddings.content import ContentEncoders
from captioning.embeddings.services import cache_image_vectors, without_vectors
from captioning.learning.live import (
    ENCODING_BATCH_SIZE,
    LiveAuto,
    captioned_images,
    live_auto,
    source_dataset_ids,
)
from captioning.learning.ordering import images_ahead, open_images, sort_queue
from captioning.learning.retraining import retrain_if_grown
from captioning.learning.storing import save_predictions
from captioning.ml.encoders.names import SIMILARITY_ENCODER
from captioning.models import Learning
from captioning.models.trained import finished_models
from captioning.training.data import frozen
from datasets.core.selectors import dataset_of
from datasets.models import Caption, Dataset, Label, Neighbourhood, Revision, Role
from datasets.models.dataset import QueueOrder
from worker.context import JobContext
from worker.kinds import JobKind, NoParams
from worker.models import Job, jobs_of
from worker.parts import other_workers
from worker.registry import periodic

RUN_SECONDS = 40  # so that the next run, with newer captions and other datasets, is never far off
CACHED_BATCH_SIZE = 50  # images in one step, when no model has to write for them
UNCACHED_BATCH_SIZE = 4
RECHECKED_AHEAD = 3  # of each person. A new caption can bring new candidates, which take time to check.


LEARN = JobKind("learn", NoParams, role=Role.ADMIN, queue="models")


def knowledge_digest(dataset: Dataset) -> str:
    """Return a hash that changes whenever `auto` could give other answers."""
    # Asked with a join, the database would go through every caption of the dataset.
    is_own = Exists(
        Caption.objects.filter(pk=OuterRef("caption"), image__dataset__in=source_dataset_ids(dataset))
    )
    return _digest(
        captioned_images(dataset).aggregate(Count("id"), Sum("id"), Sum("caption_count")),
        Revision.objects.filter(is_own).values_list("id").last(),
        Label.objects.filter(image__dataset=dataset).aggregate(Max("id"), Count("id")),
        sources_digest(dataset),
    )


def state_digest(dataset: Dataset) -> str:
    """Return a hash that changes whenever a refresh could have work to do."""
    by_split = (
        open_images(dataset).values_list("split").annotate(Count("id"), Sum("id"), Sum("caption_count"))
    )
    models = list(finished_models(dataset).values_list("id", flat=True))
    newest = dataset.images.aggregate(Max("id")), dataset.claims.aggregate(Max("id"))
    return _digest(knowledge_digest(dataset), sorted(by_split), models, newest, dataset.queue_order)


def _digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, default=str).encode()).hexdigest()


@periodic(seconds=5)
def keep_learning() -> None:
    """Start a refresh for each dataset that has changed since its last one."""
    for dataset in Dataset.objects.all():
        LEARN.start_if_due(
            NoParams(),
            dataset=dataset,
            title=f"Refresh the suggestions of {dataset.name}",
            is_due=partial(_is_due, dataset),
            link=reverse("suggestions", args=[dataset.slug]),
        )


def _is_due(dataset: Dataset) -> bool:
    caught_up_with = Learning.of(dataset).caught_up_with
    is_importing = jobs_of(dataset).filter(queue="default", status=Job.Status.RUNNING).exists()
    if is_importing or not dataset.images.exists():
        return False
    return caught_up_with != state_digest(dataset)


@LEARN.handler
def learn(job: JobContext, params: NoParams) -> dict[str, Any]:
    dataset = dataset_of(job)
    evaluate_new_models(dataset, job)
    state = state_digest(dataset)
    run = _Refresh(dataset, job)
    deadline = time.monotonic() + RUN_SECONDS
    is_complete = False
    while not is_complete and time.monotonic() < deadline and not job.should_yield():
        is_complete = not run.step()
    with job.writing():
        retrain_if_grown(dataset)
        Learning.change(dataset, caught_up_with=state if is_complete and not run.has_put_off else "")
    return {"images": run.refreshed}


class _Refresh:
    def __init__(self, dataset: Dataset, job: JobContext) -> None:
        self.dataset = dataset
        self.job = job
        self.refreshed = 0
        self.has_put_off = False
        self.wanted = open_images(dataset).exclude(split__in=dataset.blind_splits)
        self.live: LiveAuto | None = None
        self._is_sorted = False
        if Learning.of(dataset).refresh and self.wanted.exists():
            self.live = live_auto(dataset, job)
            self._shown_warnings: list[str] | None = None
            self._show_warnings(self.live)
            # Read before the changes are, so that one that comes in between is taken in by the next run.
            self._knowledge = knowledge_digest(dataset)
            self.live.read_team_record()
            self.live.take_in_changes(job)

    def _show_warnings(self, live: LiveAuto) -> None:
        if live.auto.warnings != self._shown_warnings:
            self._shown_warnings = live.auto.warnings
            with self.job.writing():
                Learning.change(self.dataset, missing_weights=self._shown_warnings)

    def step(self) -> bool:
        """Do the most urgent few seconds of work. Returns whether there was any."""
        has_worked = self._work()
        if self.live:
            self._show_warnings(self.live)
        return has_worked

    def _work(self) -> bool:
        if (live := self.live) and (self._suggest(live, self._stale(live)) or self._learn(live)):
            return True
        if self._sort() or self._encode():
            return True
        return bool(live and self._fill_in(live))

    def _stale(self, live: LiveAuto) -> list[int]:
        """Return the images ahead of people that are not up to date, those with no suggestions first."""
        ahead = images_ahead(self.dataset, self.wanted)
        known = dict(Neighbourhood.objects.filter(image__in=ahead).values_list("image", "knowledge"))
        near = (
            images_ahead(self.dataset, self.wanted, RECHECKED_AHEAD) if live.auto.sources.checker else ahead
        )
        outdated = [pk for pk in near if pk in known and known[pk] != self._version(live)]
        return [pk for pk in ahead if pk not in known] + outdated

    def _version(self, live: LiveAuto) -> str:
        return _digest(self._knowledge, live.stage, live.auto.warnings)

    def _learn(self, live: LiveAuto) -> bool:
        if not live.unencoded:
            return live.calibrate_further(self.job)
        live.take_in_changes(self.job)
        return True

    def _sort(self) -> bool:
        order_needs_vectors = self.dataset.queue_order == QueueOrder.VARIED
        if self._is_sorted or (
            order_needs_vectors and without_vectors(self.dataset, SIMILARITY_ENCODER).exists()
        ):
            return False
        self._is_sorted = True
        sort_queue(self.dataset, self.job)
        return True

    def _encode(self) -> bool:
        """Encode a few images for search, the audit and the map."""
        encoders = self.live.auto.encoders if self.live else ContentEncoders.available(self.job)
        included = self.dataset.images.filter(excluded=False).aggregate(Count("id"), Sum("id"))
        if self.live and self.live.encoded_images == included:
            return False
        for name in dict.fromkeys([SIMILARITY_ENCODER, *encoders.names]):
            missing = without_vectors(self.dataset, name).values_list("sha256", flat=True)
            step = 2 * ENCODING_BATCH_SIZE * (1 + other_workers(self.job).count())
            if hashes := list(missing[:step]):
                if is_idle := self._is_idle():
                    cache_image_vectors(list(dict.fromkeys(hashes)), name, job=self.job)
                return is_idle
        if self.live:
            self.live.encoded_images = included
        return False

    def _fill_in(self, live: LiveAuto) -> bool:
        """Suggest for images that nobody is near yet. An endpoint may cost money, so it is not asked."""
        if live.auto.sources.uses_endpoint:
            return False
        waiting = self.wanted.filter(neighbourhood=None)
        if not (live.auto.known.gallery or live.auto.sources.writers):
            return False
        ids = list(waiting.order_by("queue_position", "id").values_list("id", flat=True)[:CACHED_BATCH_SIZE])
        if ids and self._is_idle():
            self._is_sorted &= self.dataset.queue_order != QueueOrder.UNSURE
            return self._suggest(live, ids)
        return False

    def _is_idle(self) -> bool:
        """Say whether nothing is training. Work that nobody waits for would take its processor."""
        self.has_put_off = Job.objects.filter(queue="training", status=Job.Status.RUNNING).exists()
        return not self.has_put_off

    def _writing_batch_size(self, live: LiveAuto, first: int) -> int:
        """A large batch costs less for each image, but comes all at once. So it grows with our lead."""
        most = live.auto.batch_size if live.auto.sources.checker else UNCACHED_BATCH_SIZE
        ahead = images_ahead(self.dataset, self.wanted)
        return max(1, min(most, ahead.index(first) - 1)) if first in ahead else most

    def _suggest(self, live: LiveAuto, ids: Sequence[int]) -> bool:
        by_id = {image.id: image for image in frozen(ids[:CACHED_BATCH_SIZE])}
        images = [by_id[pk] for pk in ids if pk in by_id]
        if not images or not (live.auto.known.gallery or live.auto.sources.writers):
            return False
        is_written = live.auto.is_written(images)
        if is_written[0]:
            images = list(compress(images, is_written))[: live.auto.batch_size]
        else:
            images = images[: self._writing_batch_size(live, ids[0])]
        predictions = live.auto.predict(images, self.job, avoid_own=True)
        by_image = {
            image.id: prediction._replace(suggestions=live.auto.rules.allowed(prediction.suggestions, image))
            for image, prediction in zip(images, predictions, strict=True)
        }
        with self.job.writing():
            save_predictions(by_image, self._version(live))
        self.refreshed += len(images)
        return True
