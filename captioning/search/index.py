"""A dataset's vectors, ready to search. The interactive worker keeps the latest few in memory."""

import time
from collections import OrderedDict, defaultdict
from functools import partial

import numpy as np
from django.db.models import Count, Max, QuerySet

from captioning.embeddings.jobs import start_vectors
from captioning.embeddings.services import cached_vectors, image_vectors, text_vectors
from captioning.ml.analysis.similarity import Reducer
from captioning.ml.encoders.names import SIMILARITY_ENCODER
from captioning.ml.encoders.vectors import evenly_spaced
from captioning.ml.retrieval.kernel_ridge import MAX_FITTED, MIN_FITTED, KernelRidgeMap
from datasets.models import Caption, Dataset, Image, Split
from moco_common.errors import MocoError
from worker.context import JobContext
from worker.db.id_lists import fetch_ids, id_list

KEPT_DATASETS = 2
MAX_ENCODED_NOW = 300  # more would keep everyone else's searches and steering waiting
REFIT_SECONDS = 900


class SearchIndex:
    def __init__(self, dataset: Dataset, job: JobContext) -> None:
        self.dataset = dataset
        rows = list(dataset.images.order_by("id").values_list("id", "sha256", "excluded"))
        job.progress(0, 0, "Loading image vectors")
        vectors = cached_vectors([sha256 for _, sha256, _ in rows], SIMILARITY_ENCODER)
        missing = list({sha256 for _, sha256, excluded in rows if sha256 not in vectors and not excluded})
        if len(missing) > MAX_ENCODED_NOW:
            start_vectors(None, dataset)
            raise MocoError(
                f"{len(missing):,} images have no vectors yet. "
                "A job is computing them; search again when it ends."
            )
        vectors.update(zip(missing, image_vectors(missing, SIMILARITY_ENCODER, job=job), strict=True))
        if not (rows := [row for row in rows if row[1] in vectors]):
            raise MocoError(f"{dataset.name} has no images to search.")
        self.ids = np.array([pk for pk, _, _ in rows])
        self.features = np.array([vectors[sha256] for _, sha256, _ in rows])
        self.reducer = Reducer(self.features)
        self.reduced = self.reducer(self.features)
        self._map: tuple[KernelRidgeMap, np.ndarray] | None = None
        self._captions: dict[int, list[str]] = {}
        self._next_check = 0.0

    def image_similarity(self, features: np.ndarray) -> np.ndarray:
        return self.reduced @ self.reducer(features)[0]

    def text_similarity(self, text_vector: np.ndarray, job: JobContext) -> np.ndarray:
        if time.monotonic() >= self._next_check:
            if (captions := self._training_captions()) != self._captions:
                self._captions, self._map = captions, None
            # A small dataset gains much from each caption, and is quick to fit again.
            self._next_check = time.monotonic() + REFIT_SECONDS * len(captions) / MAX_FITTED
        if self._map is None:
            job.progress(0, 0, "Learning from the captions")
            features = self.features[np.searchsorted(self.ids, list(self._captions))]
            fitted = KernelRidgeMap(features, list(self._captions.values()), partial(text_vectors, job=job))
            self._map = fitted, fitted.images(self.features)
        fitted, images = self._map
        return images @ fitted.texts(text_vector)

    def _training_captions(self) -> dict[int, list[str]]:
        captioned = self.dataset.images.filter(excluded=False, caption_count__gt=0).exclude(split=Split.TEST)
        ids = np.intersect1d(fetch_ids(captioned), self.ids)
        live = Caption.objects.filter(
            image__in=id_list(ids[evenly_spaced(len(ids), MAX_FITTED)]), status__in=Caption.LIVE
        )
        captions = defaultdict(list)
        for image_id, text in live.order_by("image_id", "id").values_list("image_id", "text"):
            captions[image_id].append(text)
        if len(captions) < MIN_FITTED:
            raise MocoError(
                f"Search by description learns from this dataset's captions. "
                f"It needs {MIN_FITTED} captioned images outside the test split, and has {len(captions)}."
            )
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
