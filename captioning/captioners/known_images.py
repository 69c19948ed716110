"""The captioned images that `auto` borrows from, and the gallery that finds neighbours among them."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from captioning.embeddings.content import ContentEncoders
from captioning.embeddings.services import text_vectors
from captioning.ml.data import Examples
from captioning.ml.encoders.joint_space import MAX_FITTED_IMAGES
from captioning.ml.encoders.vectors import evenly_spaced
from captioning.retrieval.gallery import Gallery, Neighbours
from captioning.training.data import MIN_IMAGES
from datasets.audit.text_checks import typo_check
from datasets.core.borrowing import UNKNOWN_CAPTION
from datasets.models import Dataset
from datasets.models.dataset import LEARNING_SPLITS
from datasets.snapshots.services import FrozenImage
from worker.context import JobContext

REFIT_GROWTH = 1.25
_LOAD_BATCH = 10_000


class KnownImages:
    """Identical files are one row of the gallery, with the captions of them all."""

    def __init__(self, dataset: Dataset, encoders: ContentEncoders) -> None:
        self._dataset = dataset
        self._encoders = encoders
        self._ids_by_hash: dict[str, set[int]] = defaultdict(set)
        self.by_id: dict[int, FrozenImage] = {}
        self.gallery: Gallery | None = None  # None while there are too few
        self.fitted_size = 0
        self.is_clean = typo_check(dataset, set())  # It judges words by their use in the captions.

    def learn(self, images: Iterable[FrozenImage], job: JobContext, forget: Iterable[int] = ()) -> None:
        """Take in new or changed images outside `val` and `test`, refitting only after much change."""
        changed_hashes = self._replace(list(images), forget)
        hashes = [sha256 for sha256, ids in self._ids_by_hash.items() if ids]
        if len(hashes) < MIN_IMAGES:
            self.gallery = None
            self.fitted_size = 0
        elif not self.fitted_size / REFIT_GROWTH < len(hashes) < self.fitted_size * REFIT_GROWTH:
            self._refit(hashes, job)
        elif self.gallery:
            for sha256 in changed_hashes:
                if sha256 in self.gallery:
                    self.gallery.set_captions(sha256, self._captions_of(sha256))
            self._add([sha256 for sha256 in changed_hashes if sha256 not in self.gallery], job)

    def nearest(self, neighbours: Neighbours) -> list[tuple[FrozenImage, float]]:
        """Return the heaviest few of an image's neighbours, with weights that add up to 1."""
        if not self.gallery:
            return []
        top = neighbours.top()
        ids = [min(self._ids_by_hash[self.gallery.hashes[row]]) for row in top.rows]
        return [(self.by_id[pk], weight) for pk, weight in zip(ids, top.weights.tolist(), strict=True)]

    def source_of(self, text: str, neighbours: Neighbours) -> int:
        """Return the id of the nearest image's caption that has this text."""
        for image, _ in self.nearest(neighbours):
            for pk in sorted(self._ids_by_hash[image.sha256]):
                for caption in self.by_id[pk].captions:
                    if caption.text == text:
                        return caption.id
        return UNKNOWN_CAPTION

    def _replace(self, images: list[FrozenImage], forget: Iterable[int]) -> list[str]:
        """Put the images in place of their earlier versions. Return the hashes whose captions changed."""
        changed = []
        for pk in [*forget, *(image.id for image in images)]:
            if old := self.by_id.pop(pk, None):
                self._ids_by_hash[old.sha256].remove(pk)
                changed.append(old.sha256)
        for image in images:
            if image.captions and image.split in LEARNING_SPLITS:
                self.by_id[image.id] = image
                self._ids_by_hash[image.sha256].add(image.id)
                changed.append(image.sha256)
        return list(dict.fromkeys(changed))

    def _refit(self, hashes: list[str], job: JobContext) -> None:
        self.gallery = None  # freed before its successor is made
        sample = self._examples([hashes[row] for row in evenly_spaced(len(hashes), MAX_FITTED_IMAGES)], job)
        self.gallery = Gallery(sample, partial(text_vectors, job=job))
        self.fitted_size = len(hashes)
        self.is_clean = typo_check(self._dataset, set(sample.texts))
        self._add(hashes, job)

    def _add(self, hashes: list[str], job: JobContext) -> None:
        assert self.gallery
        for start in range(0, len(hashes), _LOAD_BATCH):
            self.gallery.add(self._examples(hashes[start : start + _LOAD_BATCH], job))

    def _examples(self, hashes: list[str], job: JobContext) -> Examples:
        captions = [self._captions_of(sha256) for sha256 in hashes]
        return Examples(hashes, self._encoders.features(hashes, job), captions)

    def _captions_of(self, sha256: str) -> list[str]:
        ids = sorted(self._ids_by_hash[sha256])
        return [caption.text for pk in ids for caption in self.by_id[pk].captions]
