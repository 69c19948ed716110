"""The tuned model's next words for the editor's grey text, from the interactive worker."""

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from cachetools import LRUCache

from captioning.embeddings.tokens import image_features
from captioning.models import TrainedModel
from captioning.training.services.current_model import current_model
from captioning.training.services.models import existing_model
from captioning.training.storage import load_stored
from datasets.models import Claim, Dataset, Role
from moco_common.caches import bounded_cache
from worker.context import JobContext
from worker.kinds import JobKind
from worker.models import Job

if TYPE_CHECKING:
    from captioning.ml.methods.vlm.model import VlmModel
    from captioning.ml.methods.vlm.next_words import WordPredictor

WAIT_SECONDS = 0.7
KEPT_IMAGES = 16

_predictors: "LRUCache[object, WordPredictor]" = bounded_cache(KEPT_IMAGES)


@dataclass(frozen=True)
class NextWordsParams:
    model: int
    sha256: str
    text: str


NEXT_WORDS = JobKind("next-words", NextWordsParams, role=Role.ANNOTATOR, queue="interactive")


def live_model(dataset: Dataset) -> TrainedModel | None:
    """Return the current model if it is one that can predict words."""
    model = current_model(dataset)
    return model if model and model.method == "vlm" else None


def word_predictor(row: TrainedModel, sha256: str, job: JobContext) -> "WordPredictor":
    from captioning.ml.methods.vlm.next_words import WordPredictor

    model = cast("VlmModel", load_stored(row.file_name).network)
    tokens = image_features([sha256], model.config.encoder, job=job)[0]
    return WordPredictor(model.decoder, tokens, model.config.prompt)


def next_words(*, claim: Claim, text: str) -> list[tuple[str, float]] | None:
    """Return the likeliest words after `text` with their chances, or None if no worker has them in time."""
    model = live_model(claim.dataset)
    if model is None or claim.image.split in claim.dataset.blind_splits:
        return None
    # These come by the hundred, and an unanswered one is of no use any more.
    NEXT_WORDS.all().filter(created_by=claim.user).exclude(status=Job.Status.RUNNING).delete()
    params = NextWordsParams(model.pk, claim.image.sha256, text)
    job = NEXT_WORDS.start(params, title="Next words", dataset=claim.dataset, user=claim.user)
    row = Job.objects.filter(pk=job.pk)
    deadline = time.monotonic() + WAIT_SECONDS
    while row.filter(status__in=Job.ACTIVE).exists() and time.monotonic() < deadline:
        time.sleep(0.015)
    done = row.filter(status=Job.Status.DONE)
    result = done.values_list("result", flat=True).first()
    done.delete()
    return result["words"] if result else None


@NEXT_WORDS.handler
def predict_words(job: JobContext, params: NextWordsParams) -> dict[str, Any]:
    row = existing_model(params.model)
    key = row.key, params.sha256
    predictor = _predictors.get(key) or word_predictor(row, params.sha256, job)
    _predictors[key] = predictor
    return {"words": list(predictor.after(params.text).items())}
