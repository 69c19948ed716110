"""The nearest-neighbour index behind every search among vectors."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

BLOCK_CELLS = 16_000_000  # similarities held in memory at once


class NeighbourIndex:
    """Exact search by dot product among `keys` (row, width). `owners` names the image behind each row."""

    def __init__(self, keys: np.ndarray, owners: Sequence[object] = ()) -> None:
        self.keys = keys[:0]
        self._rows_of: dict[object, list[int]] = defaultdict(list)
        self.add(keys, owners)

    def add(self, keys: np.ndarray, owners: Sequence[object] = ()) -> None:
        """Append rows, with the owner of each."""
        for row, owner in enumerate(owners, len(self.keys)):
            self._rows_of[owner].append(row)
        self.keys = np.concatenate([self.keys, keys]) if len(self.keys) else keys

    def search(
        self, queries: np.ndarray, count: int, exclude: Sequence[object] = ()
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the rows and similarities of each query's `count` nearest keys, best first.

        `exclude` gives one owner for each query, whose rows that query never finds.
        """
        count, step = min(count, len(self.keys)), max(1, BLOCK_CELLS // len(self.keys))
        for start in range(0, len(queries), step):
            for query, similarity in enumerate(queries[start : start + step] @ self.keys.T, start):
                if exclude:
                    similarity[self._rows_of.get(exclude[query], [])] = -np.inf
                rows = np.argpartition(-similarity, count - 1)[:count]
                rows = rows[np.argsort(-similarity[rows], kind="stable")]
                rows = rows[np.isfinite(similarity[rows])]
                yield rows, similarity[rows]
