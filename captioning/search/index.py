"""A dataset's vectors, ready to search. A worker keeps a few in memory, and large ones on its disk."""

import time
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

import numpy as np
from cachetools import LRUCache
from django.db.models import Exists, Max, OuterRef

from captioning.embeddings.content import ContentEncoders
from captioning.embeddings.jobs import start_vectors
from captioning.embeddings.services import (
    cache_image_vectors,
    encode_texts,
    image_vectors,
    text_vectors,
    without_vectors,
)
from captioning.ml.encoders.names import SENTENCE_ENCODER, SIMILARITY_ENCODER
from captioning.ml.encoders.vectors import MAX_SVD_ROWS, Reducer, evenly_spaced
from captioning.ml.neighbours import index as neighbours
from captioning.retrieval.descriptions import MIN_COMPARED, pretrained_share
from captioning.retrieval.kernel_ridge import MAX_FITTED, MIN_FITTED, KernelRidgeMap
from captioning.search.keys import ImageKeys, Part, hashes_of
from captioning.search.stored import Shelf
from datasets.models import Caption, Dataset, Split, Vector
from moco_common.caches import bounded_cache
from moco_common.errors import MocoError
from worker.context import JobContext
from worker.db.id_lists import fetch_ids, id_list

KEPT_DATASETS = 2
MAX_ENCODED_NOW = 100  # more would keep everyone else's searches and steering waiting
REFIT_SECONDS = 900
SAMPLED = 3000  # images that tell how widely a description's scores spread
REBUILD_GROWTH = 1.25


class SearchIndex:
    """A small dataset's index is made anew after any change. That would take a large one minutes."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.read_ids()
        self._first_size = len(self.ids)
        self.is_large = len(self.ids) > neighbours.MAX_EXACT_ROWS
        self._pictures: tuple[Reducer, ImageKeys] | None = None
        self._encoders: ContentEncoders | None = None
        self._descriptions: ImageKeys | None = None
        self._sample = np.empty((0, 0))
        self._map: KernelRidgeMap | None = None
        self._pretrained_share = 1.0
        self._captions: dict[int, list[str]] = {}
        self._learned_from = 0  # how many images' captions
        self._next_check = 0.0

    def read_ids(self) -> None:
        """Find the images to search: the included ones, and excluded ones that have a vector."""
        encoded = Vector.objects.filter(encoder=SIMILARITY_ENCODER, sha256=OuterRef("sha256"))
        images = self.dataset.images
        ids = np.union1d(
            fetch_ids(images.filter(excluded=False)), fetch_ids(images.filter(Exists(encoded), excluded=True))
        )
        if not len(ids):
            raise MocoError(f"{self.dataset.name} has no images to search.")
        self.ids = ids
        self._has_vectors = set[str]()

    def can_take_in(self, image_count: int) -> bool:
        """Say whether a change to this many images is small enough for `read_ids` to deal with."""
        return self.is_large and 1 / REBUILD_GROWTH < image_count / self._first_size < REBUILD_GROWTH

    def _require_vectors(self, encoders: Iterable[str], job: JobContext) -> None:
        """Leave the encoding of many images to a job of its own, unless this is a command that can wait."""
        for encoder in encoders:
            if encoder not in self._has_vectors:
                missing = without_vectors(self.dataset, encoder)
                if (count := missing.count()) > MAX_ENCODED_NOW and not job.row.foreground:
                    start_vectors(self.dataset)
                    raise MocoError(
                        f"{count:,} images have no vectors yet. "
                        "A job is computing them; search again when it ends."
                    )
                if count:
                    cache_image_vectors(
                        list(missing.values_list("sha256", flat=True).distinct()), encoder, job=job
                    )
                self._has_vectors.add(encoder)

    def image_query(self, features: np.ndarray, job: JobContext) -> tuple[ImageKeys, np.ndarray]:
        """Return the keys to search for an image with these features (1, width), and the query."""
        self._require_vectors([SIMILARITY_ENCODER], job)
        self._pictures = self._pictures or self._picture_keys(job)
        reducer, keys = self._pictures
        keys.cover(self.ids, job)
        return keys, reducer(features)[0]

    def _picture_keys(self, job: JobContext) -> tuple[Reducer, ImageKeys]:
        shelf = Shelf(self.dataset, "pictures", [SIMILARITY_ENCODER])
        stored = shelf.read(len(self.ids), REBUILD_GROWTH) if self.is_large else None
        if stored:
            reducer = Reducer(**stored.arrays)
        else:
            sample = hashes_of(self.ids[evenly_spaced(len(self.ids), MAX_SVD_ROWS)])
            reducer = Reducer.fit(image_vectors(list(sample.values()), SIMILARITY_ENCODER, job=job))

        def keys_of(hashes: list[str], job: JobContext) -> np.ndarray:
            return reducer(image_vectors(hashes, SIMILARITY_ENCODER, job=job))

        keys = ImageKeys(keys_of, stored.part if stored else None)
        if self.is_large and not stored:
            keys.cover(self.ids, job)
            shelf.write(keys.main_part, vars(reducer), job)
        return reducer, keys

    def text_query(self, text: str, job: JobContext) -> tuple[ImageKeys, np.ndarray]:
        """Return the keys and the query for a description, in the best blend of spaces for this dataset.

        A key is an image's vector in the pretrained space, followed by that in the fitted one. A space that
        has no share is left out.
        """
        encoders = self._encoders = self._encoders or ContentEncoders.available(job)
        self._require_vectors(encoders.names, job)
        if self.is_large and self._descriptions is None:
            self._read_descriptions(encoders)
        has_learned_all = self.is_large and 2 * self._learned_from >= MAX_FITTED
        if not has_learned_all and time.monotonic() >= self._next_check:
            captions = self._training_captions()
            has_changed = (
                len(captions) > 2 * self._learned_from if self.is_large else captions != self._captions
            )
            if has_changed or self._descriptions is None:
                self._fit(captions, encoders, job)
            # A small dataset gains much from each caption, and is quick to fit again.
            self._next_check = time.monotonic() + REFIT_SECONDS * len(captions) / MAX_FITTED
        assert self._descriptions
        self._descriptions.cover(self.ids, job)
        if not len(self._sample):
            self._sample = self._descriptions.sample(SAMPLED)
        spaces = []
        if self._pretrained_share > 0:
            spaces.append((self._pretrained_share, encode_texts([text], encoders.image_text)[0]))
        if self._map:
            spaces.append((1 - self._pretrained_share, self._map.texts(encode_texts([text])[0])))
        query = []
        start = 0
        for share, vector in spaces:
            # Each space's scores get the same spread before they are blended.
            scores = self._sample[:, start : (start := start + len(vector))] @ vector
            query.append(share * vector.astype(np.float32) / (scores.std() + 1e-9))
        return self._descriptions, np.concatenate(query)

    def _fit(self, captions: dict[int, list[str]], encoders: ContentEncoders, job: JobContext) -> None:
        if not encoders.image_text and len(captions) < MIN_FITTED:
            raise MocoError(
                "With no image-text model, search by description learns from this dataset's captions. "
                f"It needs {MIN_FITTED} captioned images outside the test split, and has {len(captions)}. "
                + encoders.missing
            )
        job.progress(0, 0, "Learning from the captions")
        share = 1.0
        fitted = None
        encode = partial(text_vectors, job=job)
        if not encoders.image_text or len(captions) >= MIN_COMPARED:
            hash_of = hashes_of(np.array(list(captions)))
            hashes = list(hash_of.values())
            texts = [captions[pk] for pk in hash_of]
            features = encoders.features(hashes, job)
            share = 0.0
            if encoders.image_text:
                joint = encoders.joint_images(hashes, job)
                encode_joint = partial(encoders.joint_texts, job=job)
                share = pretrained_share(features, joint.astype(np.float32), texts, encode, encode_joint)
            if share < 1:
                fitted = KernelRidgeMap.fit(features, texts, encode)

        if fitted or self._map or self._descriptions is None:  # The pretrained keys alone never change.
            self._use_space(encoders, share, fitted)
        self._captions = captions
        self._learned_from = len(captions)
        if self.is_large and self._descriptions:
            self._descriptions.cover(self.ids, job)
            arrays = {"share": np.array(share), "learned_from": np.array(len(captions))}
            arrays |= vars(fitted) if fitted else {}
            self._description_shelf(encoders).write(self._descriptions.main_part, arrays, job)

    def _read_descriptions(self, encoders: ContentEncoders) -> None:
        if stored := self._description_shelf(encoders).read(len(self.ids), REBUILD_GROWTH):
            share = float(stored.arrays.pop("share"))
            self._learned_from = int(stored.arrays.pop("learned_from"))
            self._use_space(
                encoders, share, KernelRidgeMap(**stored.arrays) if stored.arrays else None, stored.part
            )

    def _description_shelf(self, encoders: ContentEncoders) -> Shelf:
        return Shelf(self.dataset, "descriptions", [*encoders.names, SENTENCE_ENCODER])

    def _use_space(
        self,
        encoders: ContentEncoders,
        share: float,
        fitted: KernelRidgeMap | None,
        stored: Part | None = None,
    ) -> None:
        def keys_of(hashes: list[str], job: JobContext) -> np.ndarray:
            pretrained = [encoders.joint_images(hashes, job)] if share > 0 else []
            return np.hstack(pretrained + ([fitted.images(encoders.features(hashes, job))] if fitted else []))

        self._descriptions = ImageKeys(keys_of, stored)
        self._sample = np.empty((0, 0))
        self._map = fitted
        self._pretrained_share = share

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


_indexes: LRUCache[object, tuple[object, SearchIndex]] = bounded_cache(KEPT_DATASETS, holds_models=False)


def index_of(dataset: Dataset) -> SearchIndex:
    key = dataset.pk, dataset.created_at
    made_for, index = _indexes.pop(key, (None, None))
    # Counting would slow every search. An image that has gone since is left out of the results anyway.
    newest = dataset.images.aggregate(Max("id"))
    if index is None or (made_for != newest and not index.can_take_in(dataset.images.count())):
        index = SearchIndex(dataset)
    elif made_for != newest:
        index.read_ids()
    # The keys load later, so what goes here is freed first. There is room for only one large dataset.
    if index.is_large:
        for other in [other for other, (_, kept) in _indexes.items() if kept.is_large]:
            del _indexes[other]
    _indexes[key] = newest, index
    return index
