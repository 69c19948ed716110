"""A dataset's vectors, ready to search. The interactive worker keeps the latest few in memory."""

import time
from collections import OrderedDict, defaultdict
from functools import partial

import numpy as np
from django.db.models import Count, Max, QuerySet

from captioning.embeddings.content import ContentEncoders
from captioning.embeddings.jobs import start_vectors
from captioning.embeddings.services import (
    cached_keys,
    encode_texts,
    image_vectors,
    text_vectors,
    without_vectors,
)
from captioning.ml.encoders.names import SIMILARITY_ENCODER
from captioning.ml.encoders.vectors import Reducer, evenly_spaced
from captioning.ml.retrieval.descriptions import MIN_COMPARED, pretrained_share, standard_scores
from captioning.ml.retrieval.kernel_ridge import MAX_FITTED, MIN_FITTED, KernelRidgeMap
from datasets.models import Caption, Dataset, Image, Split
from moco_common.errors import MocoError
from worker.context import JobContext
from worker.db.id_lists import fetch_ids, id_list

KEPT_DATASETS = 2
MAX_ENCODED_NOW = 100  # more would keep everyone else's searches and steering waiting
REFIT_SECONDS = 900


class SearchIndex:
    def __init__(self, dataset: Dataset, job: JobContext) -> None:
        self.dataset = dataset
        rows = list(dataset.images.order_by("id").values_list("id", "sha256", "excluded"))
        job.progress(0, 0, "Loading image vectors")
        encoded = cached_keys([sha256 for _, sha256, excluded in rows if excluded], SIMILARITY_ENCODER)
        if not (rows := [row for row in rows if not row[2] or row[1] in encoded]):
            raise MocoError(f"{dataset.name} has no images to search.")
        self.ids, self.hashes = np.array([pk for pk, _, _ in rows]), [sha256 for _, sha256, _ in rows]
        self._require_vectors(SIMILARITY_ENCODER, job)
        features = image_vectors(self.hashes, SIMILARITY_ENCODER, job=job)
        self.reducer = Reducer(features)
        self.reduced = self.reducer(features)
        self._encoders: ContentEncoders | None = None
        self._joint: np.ndarray | None = None
        self._map: tuple[KernelRidgeMap, np.ndarray] | None = None
        self._pretrained_share = 1.0
        self._captions: dict[int, list[str]] | None = None
        self._next_check = 0.0

    def _require_vectors(self, encoder: str, job: JobContext) -> None:
        """Leave the encoding of many images to a job of its own, unless this is a command that can wait."""
        missing = without_vectors(self.dataset, encoder).count()
        if missing > MAX_ENCODED_NOW and not job.row.foreground:
            start_vectors(self.dataset)
            raise MocoError(
                f"{missing:,} images have no vectors yet. A job is computing them; search again when it ends."
            )

    def image_similarity(self, features: np.ndarray) -> np.ndarray:
        return self.reduced @ self.reducer(features)[0]

    def text_similarity(self, text: str, job: JobContext) -> np.ndarray:
        """Score each image for a description, in the blend of spaces that serves this dataset best."""
        encoders = self._encoders = self._encoders or ContentEncoders.available(job)
        if encoders.image_text and self._joint is None:
            self._require_vectors(encoders.image_text, job)
            self._joint = encoders.joint_images(self.hashes, job).astype(np.float32)
        if time.monotonic() >= self._next_check:
            if (captions := self._training_captions()) != self._captions:
                self._fit(captions, encoders, job)
            # A small dataset gains much from each caption, and is quick to fit again.
            self._next_check = time.monotonic() + REFIT_SECONDS * len(captions) / MAX_FITTED
        scores, share = np.zeros(len(self.ids)), self._pretrained_share
        if self._joint is not None and share > 0:
            scores += share * standard_scores(self._joint @ encode_texts([text], encoders.image_text)[0])
        if self._map and share < 1:
            fitted, images = self._map
            scores += (1 - share) * standard_scores(images @ fitted.texts(encode_texts([text])[0]))
        return scores

    def _fit(self, captions: dict[int, list[str]], encoders: ContentEncoders, job: JobContext) -> None:
        if self._joint is None and len(captions) < MIN_FITTED:
            raise MocoError(
                "With no image-text model, search by description learns from this dataset's captions. "
                f"It needs {MIN_FITTED} captioned images outside the test split, and has {len(captions)}. "
                + encoders.missing
            )
        job.progress(0, 0, "Learning from the captions")
        rows, texts, share = np.searchsorted(self.ids, list(captions)), list(captions.values()), 1.0
        encode, fitted_map = partial(text_vectors, job=job), None
        if self._joint is None or len(rows) >= MIN_COMPARED:
            features, share = encoders.features(self.hashes, job), 0.0
            if self._joint is not None:
                encode_joint = partial(encoders.joint_texts, job=job)
                share = pretrained_share(features[rows], self._joint[rows], texts, encode, encode_joint)
            if share < 1:
                fitted = KernelRidgeMap(features[rows], texts, encode)
                fitted_map = fitted, fitted.images(features)
        self._captions, self._map, self._pretrained_share = captions, fitted_map, share

    def _training_captions(self) -> dict[int, list[str]]:
        captioned = self.dataset.images.filter(excluded=False, caption_count__gt=0).exclude(split=Split.TEST)
        ids = np.intersect1d(fetch_ids(captioned), self.ids)
        live = Caption.objects.filter(
            image__in=id_list(ids[evenly_spaced(len(ids), MAX_FITTED)]), status__in=Caption.LIVE
        )
        captions = defaultdict(list)
        for image_id, text in live.order_by("image_id", "id").values_list("image_id", "text"):
            captions[image_id].append(text)
        return captions

    def best(self, scores: np.ndarray, allowed: QuerySet[Image] | None, count: int) -> list[int]:
        rows = (
            np.arange(len(scores))
            if allowed is None
            else np.flatnonzero(np.isin(self.ids, fetch_ids(allowed)))
        )
        return self.ids[rows[np.argsort(-scores[rows], kind="stable")[:count]]].tolist()


_indexes: OrderedDict[object, tuple[object, SearchIndex]] = OrderedDict()


def index_of(dataset: Dataset, job: JobContext) -> SearchIndex:
    key, images = (dataset.pk, dataset.created_at), dataset.images.aggregate(Count("id"), Max("id"))
    made_for, index = _indexes.pop(key, (None, None))
    if index is None or made_for != images:
        del index  # freed before its successor is loaded
        index = SearchIndex(dataset, job)
    _indexes[key] = images, index
    if len(_indexes) > KEPT_DATASETS:
        _indexes.popitem(last=False)
    return index
