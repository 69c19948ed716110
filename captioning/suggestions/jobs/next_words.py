"""The tuned model's next words for the editor's grey text, from the interactive worker."""

import time
from collections import OrderedDict
from typing import TYPE_CHECKING, Any, cast

from captioning.embeddings.services import image_vectors
from captioning.models import TrainedModel
from captioning.suggestions.services.current_model import current_model
from captioning.training.jobs.train import model_of
from captioning.training.storage import load_stored
from datasets.models import Claim, Dataset
from worker.context import JobContext
from worker.models import Job
from worker.registry import job_kind
from worker.services import start_job

if TYPE_CHECKING:
    from captioning.ml.methods.vlm.model import VlmModel
    from captioning.ml.methods.vlm.next_words import WordPredictor

WAIT_SECONDS = 0.7
KEPT_IMAGES = 16

predictors: OrderedDict[object, "WordPredictor"] = OrderedDict()


def live_model(dataset: Dataset) -> TrainedModel | None:
    """Return the current model if it is one that can predict words."""
    model = current_model(dataset)
    return model if model and model.method == "vlm" else None


def word_predictor(row: TrainedModel, sha256: str, job: JobContext) -> "WordPredictor":
    from captioning.ml.methods.vlm.next_words import WordPredictor

    model = cast("VlmModel", load_stored(row.file_name).network)
    tokens = image_vectors([sha256], model.config.encoder, job=job)[0]
    return WordPredictor(model.decoder, tokens, model.config.prompt)


def next_words(*, claim: Claim, text: str) -> list[tuple[str, float]] | None:
    """Return the likeliest words after `text` with their chances, or None if no worker has them in time."""
    model = live_model(claim.dataset)
    if model is None or claim.image.split in claim.dataset.blind_splits:
        return None
    # These come by the hundred, and an unanswered one is of no use any more.
    Job.objects.filter(kind="next-words", created_by=claim.user).exclude(status=Job.Status.RUNNING).delete()
    params = {"model": model.pk, "sha256": claim.image.sha256, "text": text}
    job = start_job(
        kind="next-words", title="Next words", params=params, scope=claim.dataset.slug, user=claim.user
    )
    row, deadline = Job.objects.filter(pk=job.pk), time.monotonic() + WAIT_SECONDS
    while row.filter(status__in=Job.ACTIVE).exists() and time.monotonic() < deadline:
        time.sleep(0.015)
    done = row.filter(status=Job.Status.DONE)
    result = done.values_list("result", flat=True).first()
    done.delete()
    return result["words"] if result else None


@job_kind("next-words", queue="interactive")
def predict_words(job: JobContext) -> dict[str, Any]:
    row, sha256 = model_of(job), job.params["sha256"]
    predictor = predictors.pop((row.key, sha256), None) or word_predictor(row, sha256, job)
    predictors[row.key, sha256] = predictor
    if len(predictors) > KEPT_IMAGES:
        predictors.popitem(last=False)
    return {"words": list(predictor.after(job.params["text"]).items())}
