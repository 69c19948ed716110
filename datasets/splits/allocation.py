"""Deals groups of images out to splits. It knows nothing of the database."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from datasets.models import Split

_ELSEWHERE = "elsewhere"


class Group(NamedTuple):
    """Images that go to one split together."""

    members: list[int]
    classes: frozenset[str]
    taint: int = 0  # how much its worst image would flatter a model in `test`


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
    room = dict(counts)
    placed = {}
    # Single images go last, and fill whatever room the larger groups leave.
    for stage in ([g for g in shuffled if len(g.members) > 1], [g for g in shuffled if len(g.members) == 1]):
        open_room = {split: left for split, left in room.items() if left > 0}
        total = sum(open_room.values())
        owed = dict.fromkeys(open_room, 0.0)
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


def allocate_test_first(groups: Sequence[Group], counts: Mapping[str, int], seed: int) -> dict[int, str]:
    """Do as `allocate`, but give `test` the groups with the least taint."""
    room = counts.get(Split.TEST, 0)
    others = {split: count for split, count in counts.items() if split != Split.TEST and count > 0}
    if room <= 0 or not others or len({group.taint for group in groups}) < 2:
        return allocate(groups, counts, seed)
    in_test: dict[int, str] = {}
    for _, alike in groupby(sorted(groups, key=lambda group: group.taint), key=lambda group: group.taint):
        tier = list(alike)
        left = room - len(in_test)
        surplus = sum(len(group.members) for group in tier) - left
        dealt = allocate(tier, {Split.TEST.value: left, _ELSEWHERE: surplus}, seed)
        in_test |= {pk: split for pk, split in dealt.items() if split == Split.TEST}
        if surplus >= 0 and in_test:  # A test split that is a little short is better than a tainted one.
            break
    rest = [group for group in groups if group.members[0] not in in_test]
    return in_test | allocate(rest, counts_for(others, sum(len(group.members) for group in rest)), seed)
