"""Starting, stopping and deleting training runs."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from django.core.files.storage import default_storage
from django.db import transaction

from captioning.knowledge.wordnet import knowledge_for
from captioning.ml.metadata import FORMAT_VERSION
from captioning.ml.registry import make_config
from captioning.models import TrainedModel
from captioning.training.selectors import require_training_images
from captioning.training.services.prompt_sets import prompts_for
from datasets.models import Dataset, Snapshot, User
from moco_common.errors import MocoError
from worker.context import JobContext
from worker.models import Job
from worker.services import start_job


def draft_run(dataset: Dataset, method: str, preset: str, changes: Mapping[str, Any]) -> TrainedModel:
    """Check a run's settings, and return its unsaved row."""
    config = make_config(method, preset, changes)
    prompts = prompts_for(dataset, config)
    return TrainedModel(
        dataset=dataset, method=method, preset=preset, values=config.values(), prompts=prompts
    )


def bind_to_snapshot(model: TrainedModel, snapshot: Snapshot, job: JobContext) -> None:
    """Fix a run's data, and compute the fingerprint that equal runs share."""
    model.knowledge = knowledge_for(model.config, job)
    settings = [model.method, model.config.values(), model.prompts, model.knowledge]
    inputs = [FORMAT_VERSION, snapshot.content_hash, *settings]
    model.snapshot = snapshot
    model.fingerprint = hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()


@transaction.atomic
def start_training(
    *,
    dataset: Dataset,
    method: str,
    preset: str,
    changes: Mapping[str, Any],
    user: User | None = None,
    foreground: bool = False,
) -> Job:
    """Create a model's row and start the job that trains it."""
    model = draft_run(dataset, method, preset, changes)
    require_training_images(dataset)
    model.created_by = user
    model.save()
    return start_model_job(model, kind="train", verb="Train", foreground=foreground)


def start_model_job(model: TrainedModel, *, kind: str, verb: str, foreground: bool = False) -> Job:
    job = start_job(
        kind=kind,
        title=f"{verb} {model}",
        params={"model": model.pk},
        scope=model.dataset.slug,
        user=model.created_by,
        link=model.get_absolute_url(),
        foreground=foreground,
    )
    TrainedModel.objects.filter(pk=model.pk).update(job=job)
    return job


@transaction.atomic
def keep_best_epoch(*, model: TrainedModel) -> Job:
    """End a cancelled or failed run with what it has."""
    if not model.can_keep_best_epoch:
        raise MocoError("Only a stopped run that finished an epoch has a best epoch to keep.")
    return start_model_job(model, kind="keep-best-epoch", verb="Keep the best epoch of")


@transaction.atomic
def delete_model(*, model: TrainedModel) -> None:
    if model.job and model.job.is_active:
        raise MocoError("This model's job is still running. Cancel it first.")
    model.delete()

    def remove_files() -> None:
        default_storage.delete(model.file_name)
        if not model.ready:
            model.remove_checkpoint()

    transaction.on_commit(remove_files)
