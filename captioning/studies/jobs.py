"""Running a study. Runs with equal data and settings are shared, so studies resume and overlap for free."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.db import transaction

from captioning.captioners.retrieval import RetrievalCaptioner
from captioning.captioners.trained import TrainedCaptioner
from captioning.evaluation.report import few_images_warning, java_options, leak_warnings
from captioning.ml.registry import method_named
from captioning.models import Study, TrainedModel
from captioning.studies.designs import DESIGNS, Variant
from captioning.studies.tables import Entry, score_entries
from captioning.training.data import training_and_validation
from captioning.training.selectors import require_training_images
from captioning.training.services.models import bind_to_snapshot, draft_run
from datasets.core.suggestions import SuggestionDraft
from datasets.models import Dataset, Role, Snapshot, Split, User
from datasets.models.dataset import LEARNING_SPLITS
from datasets.snapshots.services import FrozenImage, read_snapshot, take_snapshot
from moco_common.errors import MocoError
from worker.context import JobContext
from worker.kinds import JobKind
from worker.models import Job

DEFAULT_SEEDS = 3
MAX_SEEDS = 20
VALIDATION = "validation"


@dataclass(frozen=True)
class StudyParams:
    study: int


STUDY = JobKind("study", StudyParams, role=Role.ADMIN, queue="training", notifies=True)


@transaction.atomic
def start_study(
    *,
    dataset: Dataset,
    name: str,
    preset: str = "quick",
    seeds: int = DEFAULT_SEEDS,
    changes: Mapping[str, Any] | None = None,
    user: User | None = None,
    foreground: bool = False,
) -> Job:
    design = DESIGNS[name]
    study = Study(dataset=dataset, name=name, preset=preset, seeds=seeds, changes=dict(changes or {}))
    if not 1 <= seeds <= MAX_SEEDS:
        raise MocoError(f"A study takes from 1 to {MAX_SEEDS} seeds, not {seeds}.")
    varied = {"seed", *(key for variant in design.variants for key in variant.changes)}
    known = {
        key for variant in design.rows(preset, study.changes) for key in _draft(study, variant, 0).values
    } - varied
    if unknown := study.changes.keys() - known:
        raise MocoError(f"This study cannot set {min(unknown)!r}. It can set: {', '.join(sorted(known))}.")
    require_training_images(dataset)
    if not (design.tunes or dataset.has_captions_in(Split.TEST)):
        raise MocoError(
            "This study is scored on the test split, which has no captions. Put captioned images in it first."
        )
    study.save()
    job = STUDY.start(
        StudyParams(study.pk),
        title=f"{design.title} study on {dataset.name}",
        dataset=dataset,
        user=user,
        link=study.get_absolute_url(),
        foreground=foreground,
    )
    Study.objects.filter(pk=study.pk).update(job=job)
    return job


@STUDY.handler
def run_study(job: JobContext, params: StudyParams) -> dict[str, Any]:
    study = Study.objects.get(pk=params.study)
    design = DESIGNS[study.name]
    variants = design.rows(study.preset, study.changes)
    if study.snapshot is None:
        study.snapshot = take_snapshot(dataset=study.dataset)
        with job.writing():
            study.save(update_fields=["snapshot"])
    split = VALIDATION if design.tunes else Split.TEST.value
    images = _scored_images(study.snapshot, split)
    # Retrieval knows validation images that were carved from `train`, so it sits out the studies that tune.
    entries = [] if design.tunes else _untrained_entries(study.snapshot, images, job)
    warnings = few_images_warning(len(images))
    if not design.tunes:
        training = {image.id: image.sha256 for image in read_snapshot(study.snapshot, LEARNING_SPLITS)}
        warnings += leak_warnings(study.dataset, images, training)
    trained: list[Entry] = []
    for variant in variants:
        models = []
        for seed in range(study.seeds):
            number = len(trained) * study.seeds + seed + 1
            total = len(variants) * study.seeds
            stage = f"Run {number} of {total} ({variant.label}, seed {seed})"
            models.append(_finished_run(study, _draft(study, variant, seed), split, images, job, stage))
        warnings += [warning for warning in models[0].report["warnings"] if warning not in warnings]
        written = [model.study_captions[split] for model in models]
        trained.append(
            Entry(variant.label, written, [model.pk for model in models], models[0].config.is_oracle)
        )
    job.progress(0, 0, "Scoring")
    references = [[caption.text for caption in image.captions] for image in images]
    table = score_entries(trained + entries, references, java_options(study.dataset))
    study.result = {"split": split, "images": len(images), "warnings": warnings, **table}
    with job.writing():
        study.save(update_fields=["result"])
    return {"study": study.pk, **study.result}


def _draft(study: Study, variant: Variant, seed: int) -> TrainedModel:
    settings = method_named(variant.method).config.settings()
    shared = {key: value for key, value in study.changes.items() if key in settings}
    return draft_run(study.dataset, variant.method, study.preset, {**shared, **variant.changes, "seed": seed})


def _scored_images(snapshot: Snapshot, split: str) -> list[FrozenImage]:
    if split == VALIDATION:
        held_out = training_and_validation(snapshot)[1]
        images = read_snapshot(snapshot, [*LEARNING_SPLITS, Split.VAL])
        return [image for image in images if image.captions and image.sha256 in held_out]
    return [image for image in read_snapshot(snapshot, [split]) if image.captions]


def _untrained_entries(snapshot: Snapshot, images: list[FrozenImage], job: JobContext) -> list[Entry]:
    captioner = RetrievalCaptioner(snapshot, job)
    return [
        Entry("Retrieval", [_firsts(captioner.caption(images, job))]),
        Entry("One caption for all", [[captioner.retriever.most_typical()] * len(images)]),
    ]


def _finished_run(
    study: Study, draft: TrainedModel, split: str, images: list[FrozenImage], job: JobContext, stage: str
) -> TrainedModel:
    from captioning.training.fitting import fit_model

    assert study.snapshot
    bind_to_snapshot(draft, study.snapshot, job)
    model = (
        study.dataset.trained_models.filter(fingerprint=draft.fingerprint, for_study=True).first() or draft
    )
    if not model.ready:
        job.log(stage)
        model.for_study = True
        model.job = job.row
        with job.writing():
            model.save()
        fit_model(model, job, stage)
    if split not in model.study_captions:
        model.study_captions[split] = _firsts(
            TrainedCaptioner(model, study.snapshot, job).caption(images, job)
        )
        with job.writing():
            model.save(update_fields=["study_captions"])
    return model


def _firsts(ranked: list[list[SuggestionDraft]]) -> list[str]:
    return [captions[0].text if captions else "" for captions in ranked]
