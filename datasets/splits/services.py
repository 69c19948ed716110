"""Seeded splits by ratio or by count, and what each split holds."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple

from django.db import transaction
from django.db.models import Count, QuerySet

from datasets.core import slots
from datasets.core.attributes import attribute_names, images_by_value
from datasets.curation.services.findings import near_duplicate_groups
from datasets.models import Attribute, Dataset, Image, Label, Split
from datasets.splits.options import SplitOptions
from moco_common.errors import MocoError
from worker.db.locks import named_lock

SPLITS = (Split.TRAIN.value, Split.VAL.value, Split.TEST.value)
CLASSES_SHOWN = 200


class SplitResult(NamedTuple):
    splits: dict[str, int]  # of the whole dataset
    moved: int
    notes: list[str]


def split_dataset(*, dataset: Dataset, options: SplitOptions) -> SplitResult:
    """Assign the images to splits. Those that the counts leave over become unassigned."""
    if bool(options.ratios) == bool(options.counts):
        raise MocoError("Give either ratios or counts.")
    with _splitting(dataset):
        return _deal(dataset, options, partial(_wanted, options))


def set_aside_for_test(*, dataset: Dataset, images: QuerySet[Image], percent: int) -> SplitResult:
    """Move a share of those of the images that are unassigned to the test split."""
    ratios = {Split.UNASSIGNED.value: 100 - percent, Split.TEST.value: percent}
    with _splitting(dataset):
        return _deal(dataset, SplitOptions(only_unassigned=True), partial(counts_for, ratios), only=images)


def _splitting(dataset: Dataset) -> AbstractContextManager[None]:
    """A split moves only the images that it saw elsewhere, so two at once would blend."""
    return named_lock(f"splits-{dataset.pk % 16}")


def _deal(
    dataset: Dataset,
    options: SplitOptions,
    sizes_for: Callable[[int], dict[str, int]],
    only: QuerySet[Image] | None = None,
) -> SplitResult:
    """Deal out all images, or `only` some. `sizes_for` gives each split's size for a number of images."""
    # Ordered here, as databases sort names differently and a seed must give one result everywhere.
    rows = sorted(dataset.images.filter(excluded=False).values_list("name", "id", "sha256", "split"))
    current = {pk: split for _, pk, _, split in rows}
    free = set(current) if only is None else set(only.values_list("id", flat=True)) & set(current)
    if options.only_unassigned:
        free = {pk for pk in free if current[pk] == Split.UNASSIGNED}
    if not free:
        raise MocoError(f"{dataset.name} has no images to split.")
    wanted = sizes_for(len(free))
    classes = defaultdict(set)
    for image_id, name in Label.objects.filter(image__dataset=dataset).values_list("image_id", "name"):
        classes[image_id].add(name)

    together = _together(dataset, rows, options.keep_folders)
    if not options.mix_clips:
        together += images_by_value(dataset, Attribute.CLIP).values()
    if group_by := options.group_by:
        if not (by_value := images_by_value(dataset, group_by)):
            known = ", ".join(attribute_names(dataset)) or "none"
            raise MocoError(f"No image has metadata called {group_by}. The dataset's names are: {known}.")
        together += by_value.values()

    placed = {}
    groups = []
    for members in join_groups(list(current), together):
        moving = [pk for pk in members if pk in free]
        if settled := {current[pk] for pk in members if pk not in free} - {Split.UNASSIGNED}:
            placed.update(dict.fromkeys(moving, max(settled, key=SPLITS.index)))  # they follow their twin
        elif moving:
            groups.append(Group(moving, frozenset(name for pk in moving for name in classes[pk])))
    followers = Counter(placed.values())
    placed |= allocate(
        groups, {split: count - followers[split] for split, count in wanted.items()}, options.seed
    )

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


def _wanted(options: SplitOptions, total: int) -> dict[str, int]:
    numbers = options.ratios or options.counts
    if not all(0 <= number < 1e15 for number in numbers) or not math.fsum(numbers):
        raise MocoError("The sizes of the splits must not be negative, and one must be above zero.")
    sizes = dict(zip(SPLITS, numbers, strict=True))
    if options.ratios:
        return counts_for(sizes, total)
    if any(count % 1 for count in numbers):
        raise MocoError("Numbers of images must be whole.")
    whole = {split: int(count) for split, count in sizes.items()}
    if (asked := sum(whole.values())) > total:
        raise MocoError(f"The counts add up to {asked:,}, but there are only {total:,} images to split.")
    return {**whole, Split.UNASSIGNED.value: total - asked}


def _together(dataset: Dataset, rows: list[tuple], keep_folders: bool) -> list[Iterable[int]]:
    by_hash = defaultdict(list)
    by_folder = defaultdict(list)
    for name, pk, sha256, _ in rows:
        by_hash[sha256].append(pk)
        if keep_folders and "/" in name:
            by_folder[name.rpartition("/")[0]].append(pk)
    if keep_folders and len(by_folder) < 2:
        raise MocoError("The images are not in several folders, so folders cannot be dealt out to splits.")
    return [*by_hash.values(), *by_folder.values(), *near_duplicate_groups(dataset)]


@transaction.atomic
def _move(moves: Mapping[int, str]) -> None:
    """One transaction, because half of a new split beside half of the old one would leak."""
    ids = sorted(moves)
    for first in range(0, len(ids), 5000):
        batch = ids[first : first + 5000]
        slots.lock(Image.objects.filter(pk__in=batch))
        for split in Split.values:
            Image.objects.filter(pk__in=[pk for pk in batch if moves[pk] == split]).update(split=split)


def class_counts(dataset: Dataset, splits: list[str]) -> list[tuple[str, list[int]]]:
    """Return the most common classes, each with its number of images in each of `splits`."""
    labels = Label.objects.filter(image__dataset=dataset, image__excluded=False).order_by()
    found: dict[str, Counter[str]] = defaultdict(Counter)
    for name, split, images in labels.values_list("name", "image__split").annotate(
        Count("image", distinct=True)
    ):
        found[name][split] = images
    top = sorted(found, key=lambda name: (-found[name].total(), name))[:CLASSES_SHOWN]
    return [(name, [found[name][split] for split in splits]) for name in top]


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
