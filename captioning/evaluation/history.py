"""Tells a split which images the dataset's models have learned from, and which they were scored on."""

from contextlib import suppress
from typing import Any

from django.db.models import Q
from django.dispatch import receiver

from captioning.ml.metadata import read_metadata
from captioning.models import Pair, ScoredImage, TrainedModel
from captioning.training.data import training_and_validation
from captioning.training.services.current_model import current_model
from captioning.training.storage import local_copy, open_stored
from datasets.core.signals import images_learned_from, images_scored
from datasets.models import Dataset, Snapshot, Split
from datasets.snapshots.services import read_snapshot
from moco_common.errors import MocoError
from worker.models import Job


@receiver(images_learned_from)
def learned_hashes(dataset: Dataset, **_: Any) -> set[str]:
    """Runs that are under way count too, and so does a model that the dataset has from another."""
    models = list(dataset.trained_models.filter(Q(ready=True) | Q(job__status__in=Job.ACTIVE)))
    if current := current_model(dataset):
        models.append(current)
    hashes: set[str] = set()
    for snapshot, limits in {(model.snapshot, model.config.image_limits) for model in models}:
        if snapshot:
            with suppress(MocoError):  # Purges have left it next to nothing.
                hashes.update(training_and_validation(snapshot, *limits)[0])
    for upload in {model for model in models if model.ready and not model.snapshot}:
        hashes.update(_hashes_in_file(upload))
    return hashes


def _hashes_in_file(model: TrainedModel) -> list[str]:
    with open_stored(model.file_name) as stored, local_copy(stored) as path:
        return read_metadata(path).learned_hashes


@receiver(images_scored)
def scored_images(dataset: Dataset, **_: Any) -> set[int]:
    """Evaluations, blind comparisons and studies all count."""
    scored = ScoredImage.objects.filter(evaluation__dataset=dataset, evaluation__split=Split.TEST)
    judged = Pair.objects.filter(comparison__dataset=dataset, comparison__split=Split.TEST)
    ids = {*scored.values_list("image_id", flat=True), *judged.values_list("image_id", flat=True)}
    studies = dataset.studies.filter(result__split=Split.TEST.value)
    for snapshot in Snapshot.objects.filter(id__in=studies.values("snapshot")):
        ids.update(image.id for image in read_snapshot(snapshot, [Split.TEST]) if image.captions)
    return ids
