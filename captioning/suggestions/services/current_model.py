"""Which trained model `auto` uses. A new one has to beat the current one on validation images."""

from captioning.captioners.trained import TrainedCaptioner
from captioning.metrics import score_captions
from captioning.models import Learning, TrainedModel, Verdict
from captioning.models.trained import finished_models
from captioning.training.data import training_and_validation
from datasets.models import Dataset, Split, User
from datasets.snapshots.services import read_snapshot
from moco_common.errors import MocoError
from worker.context import JobContext

MIN_COMPARED_IMAGES = 2  # CIDEr is 0 on one


def current_model(dataset: Dataset) -> TrainedModel | None:
    """Return the model that `auto` uses: the dataset's own, or else that of the dataset it starts from."""
    for owner in filter(None, (dataset.pk, Learning.of(dataset).start_from_id)):
        if verdict := Verdict.objects.filter(dataset=owner, promoted=True).select_related("model").first():
            return verdict.model
    return None


def usable_models(dataset: Dataset) -> list[TrainedModel]:
    return [model for model in finished_models(dataset) if not model.config.is_oracle]


def choose_model(*, dataset: Dataset, model: TrainedModel | None, user: User) -> None:
    """An admin's choice, which is also how to roll back. Models that exist by now do not overturn it."""
    if model and model not in usable_models(dataset):
        raise MocoError(f"{model} cannot write suggestions for this dataset.")
    for passed_over in _unevaluated(dataset):
        if passed_over != model:
            dataset.verdicts.create(model=passed_over, promoted=False, reason="An admin chose otherwise.")
    dataset.verdicts.create(model=model, promoted=True, reason="An admin chose it.", user=user)


def _unevaluated(dataset: Dataset) -> list[TrainedModel]:
    judged = set(dataset.verdicts.values_list("model", flat=True))
    return [
        model for model in reversed(usable_models(dataset)) if model.snapshot_id and model.pk not in judged
    ]


def evaluate_new_models(dataset: Dataset, job: JobContext) -> None:
    for model in _unevaluated(dataset):
        current = current_model(dataset)
        promoted, reason = _compare(model, current, job) if current else (True, "There was no current model.")
        with job.writing():
            Verdict.objects.create(dataset=dataset, model=model, promoted=promoted, reason=reason)
        job.log(f"{model}: {reason}")


def _compare(challenger: TrainedModel, current: TrainedModel, job: JobContext) -> tuple[bool, str]:
    snapshot = challenger.snapshot
    assert snapshot
    new, old = (TrainedCaptioner(model, snapshot, job) for model in (challenger, current))
    unseen = training_and_validation(snapshot, *challenger.config.image_limits)[1].keys() - old.learned_hashes
    candidates = read_snapshot(snapshot, [Split.TRAIN, Split.UNASSIGNED, Split.VAL])
    images = [image for image in candidates if image.captions and image.sha256 in unseen]
    if len(images) < MIN_COMPARED_IMAGES:
        return False, f"Model {current.pk} learned from its validation images, so they cannot be compared."
    references = [[caption.text for caption in image.captions] for image in images]
    ours, theirs = (
        score_captions([ranked[0].text if ranked else "" for ranked in each.caption(images, job)], references)
        for each in (new, old)
    )
    score, rival = ours.scores["CIDEr"], theirs.scores["CIDEr"]
    return (
        score > rival,
        f"CIDEr {score:.3f} against {rival:.3f} for model {current.pk}, on {len(images)} validation images.",
    )
