"""Seeded splits by ratio or by count, and what each split holds."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple, cast

from django.db import transaction
from django.db.models import Count, QuerySet

from datasets.audit.services import near_duplicate_groups
from datasets.core import slots
from datasets.core.attributes import attribute_names, images_by_value
from datasets.core.copies import require_own_images, update_copies
from datasets.core.signals import finding_copies
from datasets.models import Attribute, Change, Dataset, Image, Label, Split, User
from datasets.splits.allocation import Group, allocate_test_first, counts_for, join_groups
from datasets.splits.history import settled_test_images, taints_of
from datasets.splits.options import SplitOptions
from moco_common.errors import MocoError
from worker.db.bulk import insert_rows
from worker.db.locks import named_lock

SPLITS = (Split.TRAIN.value, Split.VAL.value, Split.TEST.value)
CLASSES_SHOWN = 200

Progress = Callable[[int, int, str], None]


class SplitResult(NamedTuple):
    splits: dict[str, int]  # of the whole dataset
    moved: int
    notes: list[str]
    activity: int | None  # which undoes it; None if nothing moved


class Deal(NamedTuple):
    before: dict[int, str]  # the split of every image
    moves: dict[int, str]
    notes: list[str]


def split_dataset(
    *,
    dataset: Dataset,
    options: SplitOptions,
    user: User | None = None,
    progress: Progress = lambda done, total, stage: None,
) -> SplitResult:
    """Assign the images to splits. Those that the counts leave over become unassigned."""
    require_own_images(dataset)
    if bool(options.ratios) == bool(options.counts):
        raise MocoError("Give either ratios or counts.")
    with _splitting(dataset):
        deal = _deal(dataset, options, partial(_wanted, dataset, options), progress)
        with transaction.atomic():
            _move(dataset, deal.moves)
            activity = _record(dataset, user, options, deal) if deal.moves else None
    return SplitResult(split_counts(dataset), len(deal.moves), deal.notes, activity)


def set_aside_for_test(*, dataset: Dataset, images: QuerySet[Image], percent: int, progress: Progress) -> str:
    """Move a share of those of the images that are unassigned to the test split. Return what came of it."""
    ratios = {Split.UNASSIGNED.value: 100 - percent, Split.TEST.value: percent}
    refusal = "No test split was set aside, because"
    with _splitting(dataset):
        if not (count := images.filter(split=Split.UNASSIGNED, excluded=False).count()):
            return f"{refusal} the import added no image that lacks a split."
        if not counts_for(ratios, count)[Split.TEST]:
            return f"{refusal} {percent}% of {count:,} is less than one image."
        deal = _deal(
            dataset, SplitOptions(only_unassigned=True), partial(counts_for, ratios), progress, images
        )
        _move(dataset, deal.moves)
    if not (moved := Counter(deal.moves.values())[Split.TEST]):
        return (
            f"{refusal} copies of an image and the frames of a clip must stay together, and no such group is "
            "small enough. Import other clips or photos, and set those aside."
        )
    kind = "a blind test split" if Split.TEST in dataset.blind_splits else "a test split"
    return f"{moved:,} of the new images were set aside as {kind}."


def _splitting(dataset: Dataset) -> AbstractContextManager[None]:
    """A split moves only the images that it saw elsewhere, so two at once would blend."""
    return named_lock(f"splits-{dataset.pk % 16}")


def _deal(
    dataset: Dataset,
    options: SplitOptions,
    sizes_for: Callable[[int], dict[str, int]],
    progress: Progress,
    only: QuerySet[Image] | None = None,
) -> Deal:
    """Deal out all images, or `only` some. `sizes_for` gives each split's size for a number of images."""
    # Ordered here, as databases sort names differently and a seed must give one result everywhere.
    rows = sorted(dataset.images.filter(excluded=False).values_list("name", "id", "sha256", "split"))
    current = {pk: split for _, pk, _, split in rows}
    dealt = set(current) if only is None else set(only.values_list("id", flat=True)) & set(current)
    if options.only_unassigned:
        dealt = {pk for pk in dealt if current[pk] == Split.UNASSIGNED}
    if not dealt:
        raise MocoError(f"{dataset.name} has no images to split.")
    wanted = sizes_for(len(dealt))
    together = _chosen_groups(dataset, rows, options)
    copies, copy_notes = _copies(dataset, rows, progress)

    kept = set() if options.move_test else settled_test_images(dataset) & dealt
    free = dealt - kept
    taints = taints_of(dataset)
    classes = defaultdict(set)
    for image_id, name in Label.objects.filter(image__dataset=dataset).values_list("image_id", "name"):
        classes[image_id].add(name)
    placed = dict.fromkeys(kept, Split.TEST.value)
    groups = []
    for members in join_groups(list(current), [*together, *copies]):
        moving = [pk for pk in members if pk in free]
        if settled := {current[pk] for pk in members if pk not in free} - {Split.UNASSIGNED}:
            placed.update(dict.fromkeys(moving, max(settled, key=SPLITS.index)))  # they follow their twin
        elif moving:
            names = frozenset(name for pk in moving for name in classes[pk])
            groups.append(Group(moving, names, max(map(taints.level, moving))))
    if kept and not groups and wanted[Split.TEST] < len(dealt):
        raise MocoError(
            "Every image would be in test, because it has to stay there or goes with one that does. "
            "To deal those out too, choose to move the test images (--move-test)."
        )
    placed |= allocate_test_first(groups, _room_left(wanted, Counter(placed.values())), options.seed)

    in_test = {pk for pk, split in (current | placed).items() if split == Split.TEST}
    notes = [*_size_notes(wanted, Counter(placed.values()), len(kept)), *copy_notes, *taints.notes(in_test)]
    return Deal(current, {pk: split for pk, split in placed.items() if split != current[pk]}, notes)


def _room_left(wanted: Mapping[str, int], taken: Counter[str]) -> dict[str, int]:
    """What a split holds beyond its size comes out of the unassigned images first."""
    room = {split: count - taken[split] for split, count in wanted.items()}
    if Split.UNASSIGNED in room:
        room[Split.UNASSIGNED] += sum(left for left in room.values() if left < 0)
    return room


def _size_notes(wanted: Mapping[str, int], reached: Counter[str], kept: int) -> list[str]:
    notes = []
    if kept:
        notes.append(
            f"Images that stay in test, because an import listed them there, they were captioned blind or a "
            f"model was scored on them: {kept:,}."
        )
    reason = "to keep those in test" if kept > wanted[Split.TEST] else "to keep groups together"
    return notes + [
        f"{split} got {reached[split]:,} images, not {count:,}, {reason}."
        for split, count in wanted.items()
        if reached[split] != count
    ]


def split_counts(dataset: Dataset) -> dict[str, int]:
    found = dict(dataset.images.filter(excluded=False).values_list("split").annotate(Count("id")).order_by())
    return {split: found.get(split, 0) for split in Split.values if split in SPLITS or split in found}


def _wanted(dataset: Dataset, options: SplitOptions, total: int) -> dict[str, int]:
    numbers = options.ratios or options.counts
    if not all(0 <= number < 1e15 for number in numbers) or not math.fsum(numbers):
        raise MocoError("The sizes of the splits must not be negative, and one must be above zero.")
    sizes = dict(zip(SPLITS, numbers, strict=True))
    if options.ratios:
        return (
            _counts_beside_test(dataset, sizes, total)
            if options.only_unassigned
            else counts_for(sizes, total)
        )
    if any(count % 1 for count in numbers):
        raise MocoError("Numbers of images must be whole.")
    whole = {split: int(count) for split, count in sizes.items()}
    if (asked := sum(whole.values())) > total:
        raise MocoError(f"The counts add up to {asked:,}, but there are only {total:,} images to split.")
    return {**whole, Split.UNASSIGNED.value: total - asked}


def _counts_beside_test(dataset: Dataset, ratios: Mapping[str, float], total: int) -> dict[str, int]:
    """Share out the unassigned images. `test` gets none beyond its share of the whole dataset.

    Models have learned from them, so they would spoil a test split that was set aside and is large enough.
    """
    counts = counts_for(ratios, total)
    present = split_counts(dataset)
    lacking = max(0, counts_for(ratios, sum(present.values()))[Split.TEST] - present[Split.TEST])
    others = {split: ratio for split, ratio in ratios.items() if split != Split.TEST}
    if lacking >= counts[Split.TEST] or not any(others.values()):
        return counts
    return counts_for(others, total - lacking) | {Split.TEST.value: lacking}


def _chosen_groups(dataset: Dataset, rows: list[tuple], options: SplitOptions) -> list[list[int]]:
    """Return the sets of images that the options keep together."""
    groups: list[list[int]] = []
    if options.keep_folders:
        by_folder = defaultdict(list)
        for name, pk, _, _ in rows:
            if "/" in name:
                by_folder[name.rpartition("/")[0]].append(pk)
        if len(by_folder) < 2:
            raise MocoError(
                "The images are not in several folders, so folders cannot be dealt out to splits."
            )
        groups += by_folder.values()
    if not options.mix_clips:
        groups += images_by_value(dataset, Attribute.CLIP).values()
    if group_by := options.group_by:
        if not (by_value := images_by_value(dataset, group_by)):
            known = ", ".join(attribute_names(dataset)) or "none"
            raise MocoError(f"No image has metadata called {group_by}. The dataset's names are: {known}.")
        groups += by_value.values()
    return groups


def _copies(dataset: Dataset, rows: list[tuple], progress: Progress) -> tuple[list[list[int]], list[str]]:
    """Return the groups of images that are one file or show one view, and notes on them."""
    by_hash = defaultdict(list)
    for _, pk, sha256, _ in rows:
        by_hash[sha256].append(pk)
    links: list[Iterable[int]] = [*by_hash.values(), *near_duplicate_groups(dataset)]
    notes = []
    first_ids = {sha256: ids[0] for sha256, ids in by_hash.items()}
    for _, answer in finding_copies.send(Dataset, dataset=dataset, ids=first_ids, progress=progress):
        pairs, unread = cast(tuple[list[tuple[int, int]], int], answer)
        links += pairs
        if unread:
            notes.append(f"Files that could not be read, and so were not searched for copies: {unread:,}.")
    groups = [group for group in join_groups([pk for _, pk, _, _ in rows], links) if len(group) > 1]
    if groups:
        notes.append(f"Groups of copies that were found, and dealt out as one: {len(groups):,}.")
    return groups, notes


def _record(dataset: Dataset, user: User | None, options: SplitOptions, deal: Deal) -> int:
    """Make the moves an activity, and return its id. `apply_edits` would take minutes for a large dataset."""
    sizes = " / ".join(f"{size:g}" for size in options.ratios) or " / ".join(
        f"{n:,.0f}" for n in options.counts
    )
    title = f"Split {sizes}, with seed {options.seed}"
    activity = dataset.activities.create(user=user, title=title, image_count=len(deal.moves), is_split=True)
    stored = {split: json.dumps({"split": split}) for split in Split.values}
    changes = [(activity.pk, pk, stored[deal.before[pk]], stored[split]) for pk, split in deal.moves.items()]
    insert_rows(Change, ["activity_id", "image_id", "before", "after"], changes)
    return activity.pk


@transaction.atomic
def _move(dataset: Dataset, moves: Mapping[int, str]) -> None:
    """One transaction, because half of a new split beside half of the old one would leak."""
    ids = sorted(moves)
    for first in range(0, len(ids), 5000):
        batch = ids[first : first + 5000]
        slots.lock(Image.objects.filter(pk__in=batch))
        for split in Split.values:
            Image.objects.filter(pk__in=[pk for pk in batch if moves[pk] == split]).update(split=split)
        update_copies(dataset.pk, batch)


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
