"""Background jobs that keep suggestions, completions and the queue's order up to date."""

import hashlib
import json
from bisect import bisect
from datetime import timedelta
from typing import Any

from django.db.models import Count, F, Max, Q, Sum
from django.urls import reverse
from django.utils import timezone

from captioning.captioners.auto import AutoCaptioner, starter_name
from captioning.embeddings.services import without_vectors
from captioning.ml.encoders.names import CONTENT_ENCODER
from captioning.models import Learning
from captioning.models.trained import finished_models
from captioning.suggestions.services.current_model import current_model, evaluate_new_models
from captioning.suggestions.services.ordering import open_images, sort_queue
from captioning.training.data import MIN_IMAGES
from captioning.training.selectors import training_captions
from captioning.training.services.models import start_training
from datasets.core.suggestions import refresh_suggestions
from datasets.models import Dataset, Label, Neighbourhood, Revision
from datasets.models.dataset import LEARNING_SPLITS
from datasets.snapshots.services import FrozenImage, current_images
from worker.context import JobContext
from worker.models import Job
from worker.registry import job_kind, periodic
from worker.services import start_job

IMAGES_A_RUN = 1000  # so that the next run, with newer captions, is never far off
STARTER_IMAGES = 50  # starters are slow, and are needed only until the team has written a few captions
AHEAD_OF_PEOPLE = 100
SAVE_BATCH = 200
PAUSE_AFTER_FAILURE = timedelta(minutes=10)
RETRAIN_FROM_CAPTIONS = 200
RETRAIN_GROWTH = 1.25


def knowledge_digest(dataset: Dataset) -> str:
    """Return a hash that changes whenever `auto` could give other answers."""
    known = dataset.images.filter(excluded=False, split__in=LEARNING_SPLITS, caption_count__gt=0)
    model = current_model(dataset)
    return _digest(
        known.aggregate(Count("id"), Sum("id"), Sum("caption_count")),
        Revision.objects.filter(caption__image__dataset=dataset).aggregate(Max("id")),
        model and model.pk,
        None if known.count() >= MIN_IMAGES else [starter_name(dataset), Label.objects.aggregate(Max("id"))],
    )


def state_digest(dataset: Dataset) -> str:
    """Return a hash that changes whenever a refresh could have work to do."""
    by_split = (
        open_images(dataset).values_list("split").annotate(Count("id"), Sum("id"), Sum("caption_count"))
    )
    models = list(finished_models(dataset).values_list("id", flat=True))
    settings = dataset.queue_order, dataset.blind_splits
    return _digest(knowledge_digest(dataset), sorted(by_split), models, settings)


def _digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, default=str).encode()).hexdigest()


@periodic(seconds=10)
def keep_learning() -> None:
    for dataset in Dataset.objects.all():
        learning, jobs = Learning.of(dataset), Job.objects.filter(scope=dataset.slug).defer("log", "result")
        last = jobs.filter(kind="learn").first()
        is_resting = last and last.can_retry and last.created_at > timezone.now() - PAUSE_AFTER_FAILURE
        is_importing = jobs.filter(queue="default", status=Job.Status.RUNNING).exists()
        if (last and last.is_active) or is_resting or is_importing or not dataset.images.exists():
            continue
        if learning.caught_up_with != state_digest(dataset):
            jobs.filter(kind="learn").delete()  # one a minute would bury every other job
            start_job(
                kind="learn",
                title=f"Refresh the suggestions of {dataset.name}",
                params={"dataset": dataset.pk},
                scope=dataset.slug,
                link=reverse("precaption", args=[dataset.slug]),
            )


@job_kind("learn", queue="models")
def learn(job: JobContext) -> dict[str, Any]:
    dataset = Dataset.objects.get(pk=job.params["dataset"])
    learning = Learning.of(dataset)
    evaluate_new_models(dataset, job)
    state = state_digest(dataset)
    refreshed, is_complete = _refresh(dataset, job) if learning.refresh else (0, True)
    if sort_queue(dataset, job):
        is_complete = False  # other images are first now, and a starter has not seen them
    with job.writing():
        if learning.retrain:
            _retrain_if_grown(dataset, learning)
        Learning.change(dataset, caught_up_with=state if is_complete else "")
    return {"images": refreshed}


def _refresh(dataset: Dataset, job: JobContext) -> tuple[int, bool]:
    knowledge = knowledge_digest(dataset)
    wanted = _stale_images(dataset, knowledge)
    if not wanted:
        return 0, True
    images = {image.id: image for image in current_images(dataset)}
    auto = AutoCaptioner(dataset, images.values(), job)
    if auto.starter and auto.decoding["starter"] != "labels":
        front = open_images(dataset).exclude(split__in=dataset.blind_splits).order_by("queue_position", "id")
        # What an earlier starter wrote is replaced, as when an admin has just set up the endpoint.
        is_kept = Q(suggestions__automatic=False) | Q(suggestions__model=auto.decoding["starter"])
        advised = set(front.filter(is_kept).values_list("id", flat=True))
        first = set(front.values_list("id", flat=True)[:STARTER_IMAGES]) - advised
        wanted = [pk for pk in wanted if pk in first]
    # A few at a time where they are slow, so that the first ones reach the editor soon.
    is_slow = auto.decoding.get("starter", "labels") != "labels"
    taken = wanted[
        : 5 if is_slow else SAVE_BATCH if without_vectors(dataset, CONTENT_ENCODER).exists() else IMAGES_A_RUN
    ]
    _save(dataset, auto, [images[pk] for pk in taken if pk in images], knowledge, job)
    return len(taken), len(taken) == len(wanted)


def _stale_images(dataset: Dataset, knowledge: str) -> list[int]:
    """First those that people will reach next, then those that have waited longest."""
    stale = (
        open_images(dataset)
        .exclude(split__in=dataset.blind_splits)
        .exclude(neighbourhood__knowledge=knowledge)
    )
    in_order = list(stale.order_by("queue_position", "id").values_list("queue_position", "id"))
    held = (
        dataset.claims.filter(state="open")
        .values_list("user", "image__queue_position", "image")
        .order_by("id")
    )
    places = {user: (position, pk) for user, position, pk in held}.values()
    starts = [0, *(bisect(in_order, place) for place in places)]
    coming = [
        in_order[start + step][1]
        for step in range(AHEAD_OF_PEOPLE)
        for start in starts
        if start + step < len(in_order)
    ]
    oldest = stale.order_by(F("neighbourhood__refreshed_at").asc(nulls_first=True), "queue_position", "id")
    return list(dict.fromkeys([*coming[: IMAGES_A_RUN // 2], *oldest.values_list("id", flat=True)]))


def _save(
    dataset: Dataset, auto: AutoCaptioner, images: list[FrozenImage], knowledge: str, job: JobContext
) -> None:
    advised = list(zip((image.id for image in images), auto.predict(images, job), strict=True))
    for start in range(0, len(advised), SAVE_BATCH):
        part = dict(advised[start : start + SAVE_BATCH])
        with job.writing():
            still_here = list(dataset.images.filter(pk__in=part).values_list("pk", flat=True))
            refresh_suggestions(by_image={pk: part[pk].suggestions for pk in still_here})
            Neighbourhood.objects.filter(image__in=still_here).delete()
            Neighbourhood.objects.bulk_create(
                Neighbourhood(image_id=pk, weights=part[pk].neighbours, knowledge=knowledge)
                for pk in still_here
            )


def _retrain_if_grown(dataset: Dataset, learning: Learning) -> None:
    captions = training_captions(dataset).count()
    has_grown = captions >= max(RETRAIN_FROM_CAPTIONS, RETRAIN_GROWTH * learning.retrained_at_captions)
    if not has_grown or dataset.trained_models.filter(job__status__in=Job.ACTIVE).exists():
        return
    model = current_model(dataset)
    Learning.change(dataset, retrained_at_captions=captions)
    if model and model.preset:
        start_training(dataset=dataset, method=model.method, preset=model.preset, changes=model.values)
    else:
        start_training(dataset=dataset, method="mae-gso", preset="quick", changes={})
