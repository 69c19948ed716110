"""New suggestions for a claim from a few typed words, by the models that can be steered and by retrieval."""

import time
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache

from captioning.captioners.copies import caption_ids_by_text
from captioning.captioners.rules import TeamRules
from captioning.captioners.sources import Sources
from captioning.captioners.trained import TrainedCaptioner
from captioning.captioners.vlm import VlmCaptioner
from captioning.embeddings.services import encode_texts, image_vectors, text_vectors
from captioning.ml.encoders.names import CONTENT_ENCODER
from captioning.retrieval.candidates import Source
from captioning.retrieval.steering import CaptionFinder, rank_by_words
from captioning.training.data import as_examples, captions_by_hash, frozen
from datasets.core import slots
from datasets.core.borrowing import lending_images
from datasets.core.captions import dedupe_key
from datasets.core.suggestions import (
    MAX_SUGGESTIONS,
    SuggestionDraft,
    as_offer,
    offer_payload,
    readable_offers,
)
from datasets.models import Claim, Dataset, Image, Role
from datasets.models.suggestions import BORROWED
from datasets.snapshots.services import frozen_images
from moco_common.caches import bounded_cache
from moco_common.errors import MocoError
from worker.context import JobContext
from worker.kinds import JobKind
from worker.models import Job

FRESH_SECONDS = 45
KEPT_DATASETS = 3
KEPT_ON_CLAIM = 40


class _Finder(NamedTuple):
    captions: CaptionFinder
    caption_ids: dict[str, int]  # by text
    made_at: float


_finders: LRUCache[object, _Finder] = bounded_cache(KEPT_DATASETS, holds_models=False)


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


def _finder(dataset: Dataset, job: JobContext, *, may_be_old: bool) -> _Finder | None:
    key = dataset.pk, dataset.created_at, *dataset.blind_splits
    finder = _finders.get(key)
    if finder and (may_be_old or time.monotonic() - finder.made_at < FRESH_SECONDS):
        return finder
    images = list(frozen_images(lending_images().filter(dataset=dataset, caption_count__gt=0)))
    captions = captions_by_hash(images)
    if not captions:
        return None
    index = CaptionFinder(as_examples(captions, job, CONTENT_ENCODER), partial(text_vectors, job=job))
    _finders[key] = _Finder(index, caption_ids_by_text(images), time.monotonic())
    return _finders[key]


def _steerable(dataset: Dataset, job: JobContext) -> list[TrainedCaptioner | VlmCaptioner]:
    writers = Sources(dataset, job).writers
    if Source.TUNED in writers:
        writers.pop(Source.VLM, None)  # A person is waiting, and one of the two is enough.
    return [
        source
        for source in writers.values()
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
    written = {
        sample.text: sample.model for model in models for sample in model.sample([image], job, text)[0]
    }
    vectors = encode_texts(list(written)) if written else np.zeros((0, len(query)), np.float32)
    if finder:
        features = image_vectors([image.sha256], CONTENT_ENCODER, job=job)[0]
        ranked = finder.captions.find(text, query, image.sha256, features, list(written), vectors)
    else:
        ranked = rank_by_words(text, dict(zip(written, (vectors @ query).tolist(), strict=True)))
    has = {
        dedupe_key(caption)
        for caption in claim.image.captions.exclude(status="deleted").values_list("text", flat=True)
    }
    drafts = []
    for found in ranked:
        source = finder.caption_ids[found] if finder and found not in written else None
        model = written.get(found, BORROWED)
        drafts.append(SuggestionDraft(found, model, prefill=False, source_caption=source))
    allowed = TeamRules(claim.dataset).allowed(drafts, image)
    offers = [as_offer(draft) for draft in allowed if dedupe_key(draft.text) not in has]
    with job.writing():
        # Both are read now, since a purge may have taken captions away while the models ran.
        slots.lock(Image.objects.filter(pk=claim.image_id))
        claim.refresh_from_db(fields=["suggestions"])
        offers = readable_offers(offers, claim.dataset)[:MAX_SUGGESTIONS]
        # Kept on the claim, so that a caption made from one records its source. The first offer stays first.
        earlier = claim.suggestions[: KEPT_ON_CLAIM - MAX_SUGGESTIONS]
        Claim.objects.filter(pk=claim.pk).update(suggestions=earlier + offers)
    return {"suggestions": offers}


@STEER.presenter
def readable_result(job: Job) -> dict[str, Any]:
    dataset = Dataset.objects.filter(slug=job.scope).first()
    offers = readable_offers(job.result["suggestions"], dataset) if dataset else []
    return {"suggestions": [offer_payload(offer) for offer in offers]}
