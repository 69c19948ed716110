"""The nearest-neighbour index behind every search among vectors."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from captioning.ml.encoders.vectors import in_blocks
from captioning.ml.neighbours.approximate import HAS_FAISS, Shortlister

BLOCK_CELLS = 16_000_000  # similarities held in memory at once
MAX_EXACT_ROWS = 50_000
SHORTLIST_FACTOR = 10
MIN_SHORTLIST = 100
SPARE_ROWS = 256
_QUERY_BLOCK = 1000

Found = tuple[np.ndarray, np.ndarray]  # rows and their similarities, best first


class NeighbourIndex:
    """Search by dot product among `keys` (row, width). `owners` names the image behind each row.

    Above MAX_EXACT_ROWS, unless `exact` is set, only a shortlist for each query is scored. The similarities
    are still exact, but now and then a neighbour is missed.
    """

    def __init__(self, keys: np.ndarray, owners: Sequence[object] = (), *, exact: bool = False) -> None:
        self.keys = keys[:0]
        self._exact = exact or not HAS_FAISS
        self._room = self.keys  # `keys` is its start, so that adding a row seldom copies them all
        self._rows_of: dict[object, list[int]] = defaultdict(list)
        self._shortlister: Shortlister | None = None
        self.add(keys, owners)

    def save(self, folder: Path) -> None:
        """Write the keys and their shortlister, but not their owners."""
        np.save(folder / "keys.npy", self.keys)
        if not self._exact and len(self.keys) > MAX_EXACT_ROWS:
            self._shortlister = self._shortlister or Shortlister.fit(self.keys)
            self._shortlister.save(folder / "shortlists.faiss")

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Open a saved index. Its keys stay on the disk until a search reads them."""
        index = cls(np.load(folder / "keys.npy", mmap_mode="r"))
        if HAS_FAISS and (folder / "shortlists.faiss").exists():
            index._shortlister = Shortlister.load(folder / "shortlists.faiss")
        return index

    def add(self, keys: np.ndarray, owners: Sequence[object] = ()) -> None:
        """Append rows, with the owner of each."""
        for row, owner in enumerate(owners, len(self.keys)):
            self._rows_of[owner].append(row)
        old = len(self.keys)
        total = len(self.keys) + len(keys)
        if not old:
            self._room = keys
        elif total > len(self._room):
            self._room = np.concatenate([self.keys, keys, np.zeros((SPARE_ROWS, keys.shape[1]), keys.dtype)])
        else:
            self._room[old:total] = keys
        self.keys = self._room[:total]
        if self._shortlister:
            self._shortlister.add(keys)

    def search(
        self, queries: np.ndarray, count: int, exclude: Sequence[object] = (), *, thorough: bool = False
    ) -> Iterator[Found]:
        """Yield the rows and similarities of each query's `count` nearest keys, best first.

        `exclude` gives one owner for each query, whose rows that query never finds. Set `thorough` for
        queries that lie far from all keys, as texts do among images. It is slower.
        """
        if self._exact or len(self.keys) <= MAX_EXACT_ROWS:
            yield from self._search_all(queries, count, exclude)
            return
        self._shortlister = self._shortlister or Shortlister.fit(self.keys)
        size = max(SHORTLIST_FACTOR * count, MIN_SHORTLIST)
        for start in range(0, len(queries), _QUERY_BLOCK):
            shortlists = self._shortlister.shortlists(
                queries[start : start + _QUERY_BLOCK], size, thorough=thorough
            )
            for query, rows in enumerate(shortlists, start):
                if exclude and (own := self._rows_of.get(exclude[query])):
                    rows = rows[~np.isin(rows, own)]
                if len(rows) < count:  # The owner's own rows filled the shortlist.
                    yield from self._search_all(queries[query : query + 1], count, exclude[query : query + 1])
                else:
                    yield self.search_among(rows, queries[query], count)

    def search_among(self, rows: np.ndarray, query: np.ndarray, count: int) -> Found:
        """Search exactly among at least one of the rows."""
        similarity = in_blocks(lambda block: self.keys[block].astype(np.float32, copy=False) @ query, rows)
        best = np.argsort(-similarity, kind="stable")[:count]
        return rows[best], similarity[best]

    def _search_all(self, queries: np.ndarray, count: int, exclude: Sequence[object]) -> Iterator[Found]:
        count = min(count, len(self.keys))
        step = max(1, BLOCK_CELLS // len(self.keys))
        for start in range(0, len(queries), step):
            for query, similarity in enumerate(self._similarities(queries[start : start + step]), start):
                if exclude:
                    similarity[self._rows_of.get(exclude[query], [])] = -np.inf
                rows = np.argpartition(-similarity, count - 1)[:count]
                rows = rows[np.argsort(-similarity[rows], kind="stable")]
                rows = rows[np.isfinite(similarity[rows])]
                yield rows, similarity[rows]

    def _similarities(self, queries: np.ndarray) -> np.ndarray:
        if self.keys.dtype != np.float16:
            return queries @ self.keys.T
        return in_blocks(lambda block: block.astype(np.float32) @ queries.T, self.keys).T
