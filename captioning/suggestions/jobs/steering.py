"""New suggestions for a claim from a few typed words, by the models that can be steered and by retrieval."""

import time
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from cachetools import LRUCache

from captioning.captioners.rules import TeamRules
from captioning.captioners.sources import load_sources
from captioning.captioners.trained import TrainedCaptioner
from captioning.captioners.vlm import VlmCaptioner
from captioning.embeddings.services import encode_texts, image_vectors, text_vectors
from captioning.ml.encoders.names import CONTENT_ENCODER
from captioning.ml.retrieval.steering import CaptionFinder, rank_by_words
from captioning.training.data import as_examples, captions_by_hash, frozen
from datasets.core.captions import dedupe_key
from datasets.core.suggestions import MAX_SUGGESTIONS, SuggestionDraft, as_offer, offer_payload
from datasets.models import Claim, Dataset, Role
from datasets.models.dataset import LEARNING_SPLITS
from datasets.snapshots.services import current_images
from moco_common.caches import bounded_cache
from moco_common.errors import MocoError
from worker.context import JobContext
from worker.kinds import JobKind
from worker.models import Job

FRESH_SECONDS = 45
KEPT_DATASETS = 3
KEPT_ON_CLAIM = 40

_finders: LRUCache[object, tuple[float, CaptionFinder]] = bounded_cache(KEPT_DATASETS, holds_models=False)


@dataclass(frozen=True)
class SteeringParams:
    claim: int
    text: str


STEER = JobKind("steer", SteeringParams, role=Role.ANNOTATOR, queue="interactive")


def start_steering(*, claim: Claim, text: str) -> Job:
    """With no text, the worker only gets ready."""
    if claim.image.split in claim.dataset.blind_splits:
        raise MocoError("This image is captioned blind, without suggestions.")
    params = SteeringParams(claim.pk, text)
    return STEER.start(params, title="Steer", dataset=claim.dataset, user=claim.user)


def _finder(dataset: Dataset, job: JobContext, *, may_be_old: bool) -> CaptionFinder | None:
    key = dataset.pk, dataset.created_at, *dataset.blind_splits
    made_at, finder = _finders.get(key, (0.0, None))
    if finder and (may_be_old or time.monotonic() - made_at < FRESH_SECONDS):
        return finder
    splits = set(LEARNING_SPLITS) - set(dataset.blind_splits)
    captions = captions_by_hash(image for image in current_images(dataset) if image.split in splits)
    if not captions:
        return None
    finder = CaptionFinder(as_examples(captions, job, CONTENT_ENCODER), partial(text_vectors, job=job))
    _finders[key] = time.monotonic(), finder
    return finder


def _steerable(dataset: Dataset, job: JobContext) -> list[TrainedCaptioner | VlmCaptioner]:
    return [
        source
        for source in load_sources(dataset, job).writers.values()
        if isinstance(source, VlmCaptioner)
        or (isinstance(source, TrainedCaptioner) and source.config.method.startswith(("vlm", "mae")))
    ]


@STEER.handler
def steer(job: JobContext, params: SteeringParams) -> dict[str, Any]:
    claim = Claim.objects.select_related("dataset", "image").get(pk=params.claim)
    text = params.text
    image = frozen([claim.image_id])[0]
    # A person is waiting when there is text, so catching up with new captions is left to the warm-ups.
    finder = _finder(claim.dataset, job, may_be_old=bool(text))
    models = _steerable(claim.dataset, job)
    query = encode_texts([text])[0]
    if not text:
        return {"suggestions": []}
    if not (finder or models):
        raise MocoError("Steering needs a vision-language model or the team's captions, and has neither yet.")
    written = {each.text: each.model for model in models for each in model.sample([image], job, text)[0]}
    vectors = encode_texts(list(written)) if written else np.zeros((0, len(query)), np.float32)
    if finder:
        features = image_vectors([image.sha256], CONTENT_ENCODER, job=job)[0]
        ranked = finder.find(text, query, image.sha256, features, list(written), vectors)
    else:
        ranked = rank_by_words(text, dict(zip(written, (vectors @ query).tolist(), strict=True)))
    has = {
        dedupe_key(each)
        for each in claim.image.captions.exclude(status="deleted").values_list("text", flat=True)
    }
    drafts = [SuggestionDraft(found, written.get(found, "retrieval"), prefill=False) for found in ranked]
    allowed = TeamRules(claim.dataset).allowed(drafts, image)
    offers = [as_offer(draft) for draft in allowed if dedupe_key(draft.text) not in has][:MAX_SUGGESTIONS]
    with job.writing():
        # Kept on the claim, so that a caption made from one records its source. The first offer stays first.
        earlier = claim.suggestions[: KEPT_ON_CLAIM - MAX_SUGGESTIONS]
        Claim.objects.filter(pk=claim.pk).update(suggestions=earlier + offers)
    return {"suggestions": [offer_payload(offer) for offer in offers]}
