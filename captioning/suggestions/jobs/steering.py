"""New suggestions for a claim from a few typed words: as the retrieval query, and as MAE's guide."""

import time
from collections import OrderedDict
from functools import partial
from typing import Any

from captioning.embeddings.services import encode_texts, image_vectors, text_vectors
from captioning.ml.data import Examples
from captioning.ml.encoders.names import CONTENT_ENCODER
from captioning.ml.retrieval.steering import CaptionFinder
from captioning.suggestions.services.current_model import current_model
from captioning.training.data import as_examples, captions_by_hash
from captioning.training.storage import load_stored
from datasets.core.captions import dedupe_key
from datasets.core.suggestions import MAX_SUGGESTIONS
from datasets.models import Claim, Dataset
from datasets.models.dataset import LEARNING_SPLITS
from datasets.snapshots.services import current_images
from moco_common.errors import MocoError
from worker.context import JobContext
from worker.models import Job
from worker.registry import job_kind
from worker.services import start_job

FRESH_SECONDS = 45
KEPT_DATASETS = 3
KEPT_ON_CLAIM = 40

_finders: OrderedDict[object, tuple[float, CaptionFinder]] = OrderedDict()


def start_steering(*, claim: Claim, text: str) -> Job:
    """With no text, the worker only gets ready."""
    if claim.image.split in claim.dataset.blind_splits:
        raise MocoError("This image is captioned blind, without suggestions.")
    params = {"claim": claim.pk, "text": text}
    return start_job(kind="steer", title="Steer", params=params, scope=claim.dataset.slug, user=claim.user)


def _finder(dataset: Dataset, job: JobContext, *, may_be_old: bool) -> CaptionFinder:
    key = dataset.pk, dataset.created_at
    made_at, finder = _finders.get(key, (0.0, None))
    if finder and (may_be_old or time.monotonic() - made_at < FRESH_SECONDS):
        return finder
    captions = captions_by_hash(image for image in current_images(dataset) if image.split in LEARNING_SPLITS)
    if not captions:
        raise MocoError("Steering draws on the team's captions, and there are none yet.")
    finder = CaptionFinder(as_examples(captions, job, CONTENT_ENCODER), partial(text_vectors, job=job))
    _finders.pop(key, None)
    _finders[key] = time.monotonic(), finder
    if len(_finders) > KEPT_DATASETS:
        _finders.popitem(last=False)
    return finder


@job_kind("steer", queue="interactive")
def steer(job: JobContext) -> dict[str, Any]:
    claim = Claim.objects.select_related("dataset", "image").get(pk=job.params["claim"])
    text, hashes = job.params["text"], [claim.image.sha256]
    # A person is waiting when there is text, so catching up with new captions is left to the warm-ups.
    finder = _finder(claim.dataset, job, may_be_old=bool(text))
    query, row = encode_texts([text])[0], current_model(claim.dataset)
    network = load_stored(row.file_name).network if row and row.method.startswith("mae") else None
    if not text:
        return {"suggestions": []}
    written = []
    if network:
        example = Examples(hashes, image_vectors(hashes, network.config.encoder, job=job), [[]])
        written = [each.text for each in network.generate(example, [text])[0]]
    vectors = encode_texts(written) if written else None
    ranked = finder.find(
        text, query, hashes[0], image_vectors(hashes, CONTENT_ENCODER, job=job)[0], written, vectors
    )
    has = {
        dedupe_key(each)
        for each in claim.image.captions.exclude(status="deleted").values_list("text", flat=True)
    }
    suggestions = [
        {
            "text": found,
            "model": str(row.pk) if row and found in written else "retrieval",
            "confidence": sure,
            "taken": False,
        }
        for found, sure in ranked
        if dedupe_key(found) not in has
    ][:MAX_SUGGESTIONS]
    with job.writing():
        # Kept on the claim, so that a caption made from one records its source. The first offer stays first.
        earlier = claim.suggestions[: KEPT_ON_CLAIM - MAX_SUGGESTIONS]
        Claim.objects.filter(pk=claim.pk).update(suggestions=earlier + suggestions)
    return {"suggestions": suggestions}
