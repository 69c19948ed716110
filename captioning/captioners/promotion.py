"""A new model becomes the current one only if it beats that one on validation images."""

from captioning.captioners.trained import TrainedCaptioner
from captioning.metrics import score_captions
from captioning.models import TrainedModel, Verdict
from captioning.training.data import training_and_validation
from captioning.training.services.current_model import current_model, unevaluated_models
from datasets.models import Dataset, Split
from datasets.snapshots.services import read_snapshot
from worker.context import JobContext

MIN_COMPARED_IMAGES = 2  # CIDEr is 0 on one


def evaluate_new_models(dataset: Dataset, job: JobContext) -> None:
    for model in unevaluated_models(dataset):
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
    scored = []
    for model in new, old:
        firsts = [ranked[0].text if ranked else "" for ranked in model.caption(images, job)]
        scored.append(score_captions(firsts, references))
    ours, theirs = scored
    score = ours.scores["CIDEr"]
    rival = theirs.scores["CIDEr"]
    return (
        score > rival,
        f"CIDEr {score:.3f} against {rival:.3f} for model {current.pk}, on {len(images)} validation images.",
    )
