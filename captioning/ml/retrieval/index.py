"""Exact nearest-neighbour search."""

from collections.abc import Iterator, Sequence

import numpy as np

_BLOCK = 256


def nearest(
    queries: np.ndarray, hashes: Sequence[str], keys: np.ndarray, key_hashes: Sequence[str], count: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each query's nearest keys, as rows and similarities, best first. Never those with its own hash."""
    own_rows: dict[str, list[int]] = {}
    for row, sha256 in enumerate(key_hashes):
        own_rows.setdefault(sha256, []).append(row)
    count = min(count, len(keys))
    for start in range(0, len(queries), _BLOCK):
        block = queries[start : start + _BLOCK] @ keys.T
        for similarity, sha256 in zip(block, hashes[start : start + _BLOCK], strict=True):
            similarity[own_rows.get(sha256, [])] = -np.inf
            rows = np.argpartition(-similarity, count - 1)[:count]
            rows = rows[np.argsort(-similarity[rows], kind="stable")]
            rows = rows[np.isfinite(similarity[rows])]
            yield rows, similarity[rows]
