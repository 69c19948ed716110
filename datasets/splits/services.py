"""Seeded splits by ratio or by count."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from django.db import transaction
from django.db.models import Count, QuerySet

from datasets.core import slots
from datasets.models import Dataset, Image, Label, Split
from datasets.splits.allocation import Group, allocate, counts_for, join_groups
from moco_common.errors import MocoError

SPLITS = (Split.TRAIN.value, Split.VAL.value, Split.TEST.value)

# Each gives groups of image ids that must share a split. Other topics add theirs, such as near-duplicates.
KEEP_TOGETHER: list[Callable[[Dataset], Iterable[Iterable[int]]]] = []


class SplitResult(NamedTuple):
    splits: dict[str, int]  # of the whole dataset
    moved: int
    notes: list[str]


def split_dataset(
    *,
    dataset: Dataset,
    ratios: Mapping[str, float] | None = None,
    counts: Mapping[str, float] | None = None,
    seed: int = 0,
    keep_folders: bool = False,
    only_unassigned: bool = False,
    only: QuerySet[Image] | None = None,
) -> SplitResult:
    """Assign all images, or `only` some, to splits. Those that `counts` leave over become unassigned."""
    # Ordered here, as databases sort names differently and a seed must give one result everywhere.
    rows = sorted(dataset.images.filter(excluded=False).values_list("name", "id", "sha256", "split"))
    current = {pk: split for _, pk, _, split in rows}
    free = set(current) if only is None else set(only.values_list("id", flat=True)) & set(current)
    if only_unassigned:
        free = {pk for pk in free if current[pk] == Split.UNASSIGNED}
    if not free:
        raise MocoError(f"{dataset.name} has no images to split.")
    wanted = _wanted(ratios, counts, len(free))
    classes = defaultdict(set)
    for image_id, name in Label.objects.filter(image__dataset=dataset).values_list("image_id", "name"):
        classes[image_id].add(name)

    placed, groups = {}, []
    for members in join_groups(list(current), _together(dataset, rows, keep_folders)):
        moving = [pk for pk in members if pk in free]
        if settled := {current[pk] for pk in members if pk not in free} - {Split.UNASSIGNED}:
            placed.update(dict.fromkeys(moving, max(settled, key=SPLITS.index)))  # they follow their twin
        elif moving:
            groups.append(Group(moving, frozenset(name for pk in moving for name in classes[pk])))
    followers = Counter(placed.values())
    placed |= allocate(groups, {split: count - followers[split] for split, count in wanted.items()}, seed)

    moves = {pk: split for pk, split in placed.items() if split != current[pk]}
    _move(moves)
    reached = Counter(placed.values())
    notes = [
        f"{split} got {reached[split]:,} images, not {count:,}, to keep groups together."
        for split, count in wanted.items()
        if reached[split] != count
    ]
    return SplitResult(split_counts(dataset), len(moves), notes)


def split_counts(dataset: Dataset) -> dict[str, int]:
    found = dict(dataset.images.filter(excluded=False).values_list("split").annotate(Count("id")).order_by())
    return {split: found.get(split, 0) for split in Split.values if split in SPLITS or split in found}


def _wanted(
    ratios: Mapping[str, float] | None, counts: Mapping[str, float] | None, total: int
) -> dict[str, int]:
    numbers = list((ratios or counts or {}).values())
    if not all(0 <= number < 1e15 for number in numbers) or not math.fsum(numbers):
        raise MocoError("The sizes of the splits must not be negative, and one must be above zero.")
    if ratios:
        return counts_for(ratios, total)
    assert counts is not None
    if any(count % 1 for count in numbers):
        raise MocoError("Numbers of images must be whole.")
    whole = {split: int(count) for split, count in counts.items()}
    if (asked := sum(whole.values())) > total:
        raise MocoError(f"The counts add up to {asked:,}, but there are only {total:,} images to split.")
    return {**whole, Split.UNASSIGNED.value: total - asked}


def _together(dataset: Dataset, rows: list[tuple], keep_folders: bool) -> list[Iterable[int]]:
    by_hash, by_folder = defaultdict(list), defaultdict(list)
    for name, pk, sha256, _ in rows:
        by_hash[sha256].append(pk)
        if keep_folders and "/" in name:
            by_folder[name.rpartition("/")[0]].append(pk)
    if keep_folders and len(by_folder) < 2:
        raise MocoError("The images are not in several folders, so folders cannot be dealt out to splits.")
    return [
        *by_hash.values(),
        *by_folder.values(),
        *(group for find in KEEP_TOGETHER for group in find(dataset)),
    ]


@transaction.atomic
def _move(moves: Mapping[int, str]) -> None:
    """One transaction, because half of a new split beside half of the old one would leak."""
    ids = sorted(moves)
    for first in range(0, len(ids), 5000):
        batch = ids[first : first + 5000]
        slots.lock(Image.objects.filter(pk__in=batch))
        for split in Split.values:
            Image.objects.filter(pk__in=[pk for pk in batch if moves[pk] == split]).update(split=split)
