"""Assigns groups of images to splits, stratified by class."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple


class Group(NamedTuple):
    """Images that go to one split together."""

    members: list[int]
    classes: frozenset[str]


def join_groups(items: Sequence[int], together: Iterable[Iterable[int]]) -> list[list[int]]:
    """Merge overlapping sets of items, keeping the order of `items`."""
    parent = {item: item for item in items}

    def root(item: int) -> int:
        while parent[item] != item:
            parent[item] = parent[parent[item]]
            item = parent[item]
        return item

    for group in together:
        members = [item for item in group if item in parent]
        for item in members[1:]:
            parent[root(item)] = root(members[0])
    joined = defaultdict(list)
    for item in items:
        joined[root(item)].append(item)
    return list(joined.values())


def counts_for(ratios: Mapping[str, float], total: int) -> dict[str, int]:
    """Turn ratios into whole numbers that add up to `total`, by largest remainder."""
    exact = {split: total * ratio / sum(ratios.values()) for split, ratio in ratios.items()}
    counts = {split: math.floor(share) for split, share in exact.items()}
    for split in sorted(exact, key=lambda split: counts[split] - exact[split])[
        : total - sum(counts.values())
    ]:
        counts[split] += 1
    return counts


def allocate(groups: Sequence[Group], counts: Mapping[str, int], seed: int) -> dict[int, str]:
    """Map each image id to a split. `counts` are met exactly if enough groups hold a single image."""
    frequency = Counter(name for group in groups for name in group.classes)
    shuffled = list(groups)
    random.Random(seed).shuffle(shuffled)
    # A group counts under its rarest class, which is the one most at risk of missing a split.
    shuffled.sort(key=lambda group: min(((frequency[name], name) for name in group.classes), default=(0, "")))
    room, placed = dict(counts), {}
    # Single images go last, and fill whatever room the larger groups leave.
    for stage in ([g for g in shuffled if len(g.members) > 1], [g for g in shuffled if len(g.members) == 1]):
        open_room = {split: left for split, left in room.items() if left > 0}
        total, owed = sum(open_room.values()), dict.fromkeys(open_room, 0.0)
        for group in stage:
            size = len(group.members)
            for split, left in open_room.items():
                owed[split] += size * left / total
            fitting = [split for split in open_room if room[split] >= size]
            chosen = max(fitting, key=owed.__getitem__) if fitting else max(open_room, key=room.__getitem__)
            owed[chosen] -= size
            room[chosen] -= size
            placed.update(dict.fromkeys(group.members, chosen))
    return placed
