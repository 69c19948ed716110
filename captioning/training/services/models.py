"""Starting, stopping and deleting training runs."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.core.files.storage import default_storage
from django.db import transaction

from captioning.knowledge.wordnet import knowledge_for
from captioning.ml.metadata import FORMAT_VERSION
from captioning.ml.methods.vlm.config import PARAGRAPH_TOKENS
from captioning.ml.registry import make_config
from captioning.models import Generation, Learning, TrainedModel
from captioning.training.selectors import require_training_images
from captioning.training.services.prompt_sets import prompts_for
from datasets.models import Dataset, Role, Snapshot, Suggestion, User
from moco_common.errors import MocoError
from worker.context import JobContext
from worker.kinds import JobKind
from worker.models import Job


@dataclass(frozen=True)
class ModelParams:
    model: int


TRAIN = JobKind("train", ModelParams, role=Role.ADMIN, queue="training", notifies=True)
KEEP_BEST_EPOCH = JobKind("keep-best-epoch", ModelParams, role=Role.ADMIN, queue="training")
CHECK_MODEL = JobKind("check-model", ModelParams, role=Role.ADMIN, queue="models")


def existing_model(model_id: int) -> TrainedModel:
    """Return the model of a job, which someone may have deleted while the job waited."""
    try:
        return TrainedModel.objects.get(pk=model_id)
    except TrainedModel.DoesNotExist:
        raise MocoError(f"Model {model_id} was deleted.") from None


def dataset_defaults(dataset: Dataset, method: str) -> dict[str, Any]:
    """Return the settings that a method takes from the dataset's Suggestions page."""
    learning = Learning.of(dataset)
    defaults: dict[str, Any] = {"max_tokens": PARAGRAPH_TOKENS} if dataset.has_paragraphs else {}
    if method == "vlm" and learning.vlm_name:
        defaults |= {"encoder": learning.vlm_name, "prompt": learning.prompt_for(dataset)}
    return defaults


def draft_run(
    dataset: Dataset, method: str, preset: str, changes: Mapping[str, Any], prompts: list[str] | None = None
) -> TrainedModel:
    """Check a run's settings, and return its unsaved row."""
    config = make_config(method, preset, {**dataset_defaults(dataset, method), **changes})
    prompts = prompts_for(dataset, config) if prompts is None else prompts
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
    prompts: list[str] | None = None,
    user: User | None = None,
    foreground: bool = False,
    background: bool = False,
) -> Job:
    """Create a model's row and start the job that trains it. A `background` job gives way to others."""
    model = draft_run(dataset, method, preset, changes, prompts)
    require_training_images(dataset)
    model.created_by = user
    model.save()
    return start_model_job(model, kind=TRAIN, verb="Train", foreground=foreground, background=background)


def start_model_job(
    model: TrainedModel,
    *,
    kind: JobKind[ModelParams],
    verb: str,
    user: User | None = None,
    foreground: bool = False,
    background: bool = False,
) -> Job:
    job = kind.start(
        ModelParams(model.pk),
        title=f"{verb} {model}",
        dataset=model.dataset,
        user=user or model.created_by,
        link=model.get_absolute_url(),
        foreground=foreground,
        background=background,
    )
    TrainedModel.objects.filter(pk=model.pk).update(job=job)
    return job


@transaction.atomic
def keep_best_epoch(*, model: TrainedModel, user: User) -> Job:
    """End a cancelled or failed run with what it has."""
    if not model.can_keep_best_epoch:
        raise MocoError("Only a stopped run that finished an epoch has a best epoch to keep.")
    return start_model_job(model, kind=KEEP_BEST_EPOCH, verb="Keep the best epoch of", user=user)


@transaction.atomic
def delete_model(*, model: TrainedModel) -> None:
    if model.job and model.job.is_active:
        raise MocoError("This model's job is still running. Cancel it first.")
    Suggestion.objects.filter(model=str(model.pk)).delete()
    Generation.objects.filter(captioner=str(model.pk)).delete()
    model.delete()

    def remove_files() -> None:
        default_storage.delete(model.file_name)
        model.remove_checkpoint()

    transaction.on_commit(remove_files)
