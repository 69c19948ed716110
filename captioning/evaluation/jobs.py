"""The job that scores a captioner or a results file on a split."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from django.conf import settings
from django.core.files.storage import default_storage

from captioning.captioners.base import Captioner
from captioning.captioners.registry import find_captioner
from captioning.embeddings.content import ContentEncoders
from captioning.embeddings.services import without_vectors
from captioning.embeddings.weights import has_local_weights
from captioning.evaluation.report import full_report, java_options, reads_labels, summary
from captioning.evaluation.services import EVALUATE, EvaluationParams, results_name
from captioning.metrics import (
    CaptionSet,
    Scores,
    align_results,
    leave_one_out,
    mean_scores,
    read_results,
    score_together,
)
from captioning.metrics.scoring import scorer_version
from captioning.ml.encoders.names import RETRIEVAL_ENCODER
from captioning.models import Evaluation, ScoredImage
from datasets.core.selectors import existing_image_ids
from datasets.exports.ids import exported_ids, id_key, images_by_exported_id
from datasets.models import Snapshot
from datasets.snapshots.services import FrozenImage, read_snapshot, take_snapshot
from moco_common.errors import MocoError
from moco_common.text import storable
from worker.context import JobContext

BASELINE = "retrieval"


class Predictions(NamedTuple):
    """An evaluation's captions, before they are scored."""

    evaluation: Evaluation
    images: list[FrozenImage]
    captions: list[str]
    warnings: list[str]
    captioner: Captioner | None = None


@EVALUATE.handler
def evaluate(job: JobContext, params: EvaluationParams) -> dict[str, Any]:
    evaluation = Evaluation.objects.filter(pk=params.evaluation).first()
    if evaluation is None:
        raise MocoError("This evaluation was deleted.")
    snapshot = evaluation.snapshot = evaluation.snapshot or take_snapshot(dataset=evaluation.dataset)
    images = [image for image in read_snapshot(snapshot, [evaluation.split]) if image.captions]
    if not images:
        raise MocoError(f"{snapshot} has no captions in its {evaluation.split} split.")
    if not evaluation.is_finished:
        _score(evaluation, snapshot, images, params.metrics, job)
    default_storage.delete(results_name(evaluation))
    result = {
        key: value for key, value in evaluation.result.items() if key not in ("by_label", "by_metadata")
    }
    return {"evaluation": evaluation.pk, "snapshot": snapshot.number, **result}


def _score(
    evaluation: Evaluation, snapshot: Snapshot, images: list[FrozenImage], metrics: list[str], job: JobContext
) -> None:
    """A score means little alone, so people and retrieval join a board that lacks them."""
    dataset = evaluation.dataset
    references = _references(images)
    evaluation.scorer_version = scorer_version(references)
    content = json.dumps([evaluation.scorer_version, [image.id for image in images], references])
    evaluation.references_hash = hashlib.sha256(content.encode()).hexdigest()
    shared = {name: getattr(evaluation, name) for name in ("split", "references_hash", "scorer_version")}
    board = dataset.evaluations.filter(**shared)
    shared |= {"dataset": dataset, "snapshot": snapshot, "job": job.row}

    is_file = evaluation.source == Evaluation.Source.FILE
    written = [_read_results(evaluation, images) if is_file else _write(evaluation, snapshot, images, job)]
    has_baseline = evaluation.captioner == BASELINE or board.filter(captioner=BASELINE, snapshot=snapshot)
    # Encoding a whole dataset can take hours, so then the leaderboard offers retrieval instead.
    if not (has_baseline or without_vectors(dataset, RETRIEVAL_ENCODER).filter(caption_count__gt=0).exists()):
        baseline = Evaluation(captioner=BASELINE, label=find_captioner(dataset, BASELINE).label, **shared)
        try:
            written.append(_write(baseline, snapshot, images, job))
        except MocoError as error:
            job.log(f"Retrieval is left out of the ranking: {error}")
    rounds = [] if board.filter(source=Evaluation.Source.PEOPLE) else leave_one_out(references)

    job.progress(0, 0, "Scoring")
    sets = [CaptionSet(predictions.captions, _references(predictions.images)) for predictions in written]
    results = score_together(sets + rounds, metrics, java=java_options(dataset))
    rows = []
    for predictions, scores in zip(written, results, strict=False):
        report = full_report(
            predictions.evaluation,
            snapshot,
            predictions.images,
            predictions.captions,
            scores,
            predictions.captioner,
        )
        report["warnings"] += predictions.warnings
        report["image_fit"] = _image_fit(predictions, job)
        predictions.evaluation.result = {**report, "missing": len(images) - len(predictions.images)}
        rows += _scored_images(predictions, scores)
    finished = [predictions.evaluation for predictions in written]
    if rounds:
        human = {**summary(mean_scores(results[len(sets) :])), "images": len(rounds[0].candidates)}
        finished.append(
            Evaluation(source=Evaluation.Source.PEOPLE, label="Human, leave one out", result=human, **shared)
        )
    with job.writing():
        for row in finished:
            row.save()
        still_here = existing_image_ids({row.image_id for row in rows})
        ScoredImage.objects.bulk_create([row for row in rows if row.image_id in still_here], batch_size=1000)


def _write(
    evaluation: Evaluation, snapshot: Snapshot, images: list[FrozenImage], job: JobContext
) -> Predictions:
    captioner = find_captioner(evaluation.dataset, evaluation.captioner).load(snapshot, job)
    evaluation.decoding = captioner.decoding
    evaluation.seed = captioner.seed
    evaluation.oracle |= reads_labels(evaluation)
    captions = [ranked[0].text if ranked else "" for ranked in captioner.caption(images, job)]
    empty = sum(not caption.strip() for caption in captions)
    warnings = [f"Images with no caption from the model, which score zero: {empty:,}."] if empty else []
    return Predictions(evaluation, images, captions, [*warnings, *captioner.warnings], captioner)


def _image_fit(written: Predictions, job: JobContext) -> dict[str, Any] | None:
    """Score how well captions fit their images, with no references. It never starts a download."""
    name = settings.MOCO_IMAGE_TEXT_MODEL
    if not (name and has_local_weights(name)):
        return None
    encoders = ContentEncoders(name)
    images = encoders.joint_images([image.sha256 for image in written.images], job)
    cosines = (images * encoders.joint_texts(written.captions, job)).sum(axis=1)
    return {
        "score": float((cosines * [bool(text.strip()) for text in written.captions]).mean()),
        "model": name,
        "ranked_by_it": bool(written.captioner and name in written.captioner.encoders_used),
    }


def _scored_images(written: Predictions, scores: Scores) -> list[ScoredImage]:
    references = _references(written.images)
    ciders = scores.per_image["CIDEr"]
    return [
        ScoredImage(
            evaluation=written.evaluation,
            image_id=image.id,
            caption=written.captions[place],
            references=references[place],
            statistics={name: numbers[place].tolist() for name, numbers in scores.statistics.items()},
            score=ciders[place],
        )
        for place, image in enumerate(written.images)
    ]


def _read_results(evaluation: Evaluation, images: list[FrozenImage]) -> Predictions:
    """The images that have a result, their captions, and what did not pair up. Ids are the export's."""
    with default_storage.open(results_name(evaluation)) as file:
        results = read_results(file.read())
    dataset = evaluation.dataset
    exported = exported_ids(dataset.images.values_list("id", "external_id"))
    known: dict[int | str, int] = dict(dataset.images.values_list("name", "id"))
    known |= images_by_exported_id(dataset)
    by_id = {str(exported[image.id]): image for image in images if image.id in exported}
    pairs = []
    for key, text in results:
        caption = text.replace("\0", "").encode(errors="replace").decode()  # NFC would move the scores
        pairs.append((str(exported.get(known.get(id_key(key), 0), storable(key))), caption))
    aligned = align_results(pairs, dict(zip(by_id, _references(list(by_id.values())), strict=True)))
    return Predictions(
        evaluation, [by_id[key] for key in aligned.image_ids], aligned.candidates, aligned.warnings
    )


def _references(images: Sequence[FrozenImage]) -> list[list[str]]:
    return [[caption.text for caption in image.captions] for image in images]
