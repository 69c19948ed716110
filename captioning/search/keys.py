"""One search key for each of a dataset's images, held in memory."""

from collections.abc import Callable

import numpy as np
from django.db.models import QuerySet

from captioning.ml.encoders.vectors import evenly_spaced
from captioning.ml.neighbours import index as neighbours
from datasets.models import Image
from worker.context import JobContext
from worker.db.id_lists import fetch_ids, id_list

_BLOCK = 2000
FILTERED_FACTOR = 4  # how many more to rank, in the hope that enough pass a filter


def hashes_of(ids: np.ndarray) -> dict[int, str]:
    """Map those of the image ids that still exist to their hashes, in id order."""
    return dict(Image.objects.filter(id__in=id_list(ids)).order_by("id").values_list("id", "sha256"))


Part = tuple[np.ndarray, neighbours.NeighbourIndex]  # sorted image ids, and the index of their keys


class ImageKeys:
    """`keys_of` takes images' hashes and a job, and returns their keys (image, width)."""

    def __init__(
        self, keys_of: Callable[[list[str], JobContext], np.ndarray], stored: Part | None = None
    ) -> None:
        self._keys_of = keys_of
        self._covered: np.ndarray | None = None
        # The first holds most images. A second takes later ones, so that the first need not be copied.
        self._parts = [stored] if stored else []

    @property
    def main_part(self) -> Part:
        return self._parts[0]

    def cover(self, ids: np.ndarray, job: JobContext) -> None:
        """Load the keys of those of the sorted image ids that have none yet."""
        if ids is not self._covered:
            del self._parts[1:]
            if len(
                missing := np.setdiff1d(ids, self._parts[0][0], assume_unique=True) if self._parts else ids
            ):
                self._parts.append(self._load(missing, job))
            self._covered = ids

    def _load(self, ids: np.ndarray, job: JobContext) -> Part:
        loaded = list[int]()
        keys = np.empty((0, 0))
        for start in range(0, len(ids), _BLOCK):
            job.progress(start, len(ids), "Loading image vectors")
            if hashes := hashes_of(ids[start : start + _BLOCK]):
                block = self._keys_of(list(hashes.values()), job)
                if not loaded:
                    is_large = len(ids) > neighbours.MAX_EXACT_ROWS
                    keys = np.empty((len(ids), block.shape[1]), np.float16 if is_large else np.float32)
                keys[len(loaded) : len(loaded) + len(block)] = block
                loaded += hashes
        return np.array(loaded), neighbours.NeighbourIndex(keys[: len(loaded)])

    def sample(self, most: int) -> np.ndarray:
        """Return a copy of some evenly spaced keys."""
        keys = self._parts[0][1].keys
        return keys[evenly_spaced(len(keys), most)].astype(np.float32)

    def best(self, query: np.ndarray, images: QuerySet[Image], count: int, *, is_filtered: bool) -> list[int]:
        """Return the ids of the `count` among `images` whose keys match `query` best."""
        wanted = count * (FILTERED_FACTOR if is_filtered else 1)
        found = [next(index.search(query[None], wanted, thorough=True)) for _, index in self._parts]
        ranked = self._merged(found)[:wanted]
        passing = ranked[np.isin(ranked, fetch_ids(images.filter(id__in=id_list(ranked))))]
        if len(passing) < count and len(ranked) == wanted:
            allowed = fetch_ids(images)
            found = []
            for ids, index in self._parts:
                rows = np.flatnonzero(np.isin(ids, allowed))
                found.append(index.search_among(rows, query, count) if len(rows) else (rows, np.zeros(0)))
            passing = self._merged(found)
        return passing[:count].tolist()

    def _merged(self, found: list[neighbours.Found]) -> np.ndarray:
        ids = np.concatenate([own[rows] for (own, _), (rows, _) in zip(self._parts, found, strict=True)])
        return ids[np.lexsort((ids, -np.concatenate([scores for _, scores in found])))]
