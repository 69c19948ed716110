"""Starting and deleting evaluations."""

from dataclasses import dataclass
from pathlib import PurePath

from django.conf import settings
from django.core.files import File
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction

from captioning.captioners.registry import find_captioner
from captioning.evaluation.options import EvaluationOptions
from captioning.metrics import CORE_METRICS, metric_names, read_results
from captioning.models import Evaluation
from datasets.models import Dataset, Role, User
from datasets.snapshots.services import get_snapshot
from moco_common.errors import MocoError
from moco_common.text import storable
from worker.kinds import JobKind
from worker.models import Job


@dataclass(frozen=True)
class EvaluationParams:
    evaluation: int
    metrics: list[str]


EVALUATE = JobKind("evaluate", EvaluationParams, role=Role.ADMIN, queue="models")


@transaction.atomic
def start_evaluation(
    *,
    dataset: Dataset,
    options: EvaluationOptions,
    results: tuple[str, bytes] | None = None,
    user: User | None = None,
    foreground: bool = False,
) -> Job:
    """Score `options.model`, or else `results`, which is a COCO results file's name and content."""
    if bool(results) == bool(options.model):
        raise MocoError("Give either a model or a results file.")
    split = options.split
    metrics = metric_names([*options.metrics, *CORE_METRICS])
    snapshot = None if options.snapshot is None else get_snapshot(dataset, options.snapshot)
    if not (snapshot or dataset.has_captions_in(split)):
        raise MocoError(
            f"The {split} split has no captions to score against. Put captioned images in it first."
        )
    evaluation = Evaluation(dataset=dataset, split=split, snapshot=snapshot)
    if results:
        evaluation.source = Evaluation.Source.FILE
        evaluation.label = _free_label(dataset, split, options.name or PurePath(results[0]).stem)
    else:
        choice = find_captioner(dataset, options.model)
        evaluation.captioner = choice.name
        evaluation.label = choice.label
        evaluation.oracle = choice.oracle
    evaluation.save()
    if results:
        default_storage.save(results_name(evaluation), ContentFile(results[1]))
    job = EVALUATE.start(
        EvaluationParams(evaluation.pk, metrics),
        title=f"Evaluate {evaluation.label} on {split}",
        dataset=dataset,
        user=user,
        link=evaluation.get_absolute_url(),
        foreground=foreground,
    )
    Evaluation.objects.filter(pk=evaluation.pk).update(job=job)
    return job


def uploaded_results(file: File) -> tuple[str, bytes]:
    """Check a COCO results file, and return it as `start_evaluation` takes it."""
    if file.size > settings.MOCO_MAX_ANNOTATION_BYTES:
        raise MocoError(f"{file.name} is over the limit of {settings.MOCO_MAX_ANNOTATION_BYTES:,} bytes.")
    read_results(content := file.read(), name=str(file.name))  # refuses a wrong file now, not in the job
    return str(file.name), content


def _free_label(dataset: Dataset, split: str, name: str) -> str:
    """Return the name for a results file, with a number after it if the split has one of that name."""
    files = dataset.evaluations.filter(split=split, source=Evaluation.Source.FILE)
    taken = set(files.exclude(job__status__in=Job.STOPPED).values_list("label", flat=True))
    labels = [name := storable(name), *(f"{name} ({number + 2})" for number in range(len(taken)))]
    return next(label for label in labels if label not in taken)


def results_name(evaluation: Evaluation) -> str:
    return f"evaluations/{evaluation.dataset_id}/{evaluation.pk}.json"


def delete_evaluation(*, evaluation: Evaluation) -> None:
    """Delete an evaluation and its results file, unless its job is still at work."""
    if evaluation.job and evaluation.job.is_active:
        raise MocoError("Its job is still at work. Cancel it or wait for it first.")
    default_storage.delete(results_name(evaluation))
    evaluation.delete()
