"""What a process keeps in memory from one job to the next."""

import os
from collections.abc import Callable
from typing import Any

from cachetools import LRUCache

_MODEL_CACHES: list[LRUCache[Any, Any]] = []


def bounded_cache(
    max_size: int, *, size_of: Callable[[Any], int] | None = None, holds_models: bool = True
) -> LRUCache[Any, Any]:
    """Return a cache that drops its least recently used values. Use it as a dict, or with `cached`.

    `max_size` counts values, or else what `size_of` gives for them, such as bytes. `unload_models` empties
    the cache, unless `holds_models` is False because its values never refer to a GPU's memory.
    """
    cache: LRUCache[Any, Any] = LRUCache(max_size, getsizeof=size_of)
    if holds_models:
        _MODEL_CACHES.append(cache)
    return cache


def unload_models() -> None:
    for cache in _MODEL_CACHES:
        cache.clear()


def machine_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
