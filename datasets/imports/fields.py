"""What an import's words do to each field of an image, and how one import is taken out of a field's history.

Every value here is plain JSON. An import follows these rules, and so does the undoing of an earlier one.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from datasets.models import Attribute, Split

Labels = list[list[Any]]  # as `read_labels` gives them


class Step(NamedTuple):
    """What one batch said about one field of an image, with the field's value before and after."""

    said: Any
    before: Any
    after: Any
    replaces_labels: bool = False


# Splits. The value is [split, listed_split], and what is said is [the listed splits, the folder's].


def listed_splits(said: Sequence[Any], listed_split: str) -> set[str]:
    """Return every split that imports have listed an image in."""
    listed, default = said
    if not listed and not listed_split:
        listed = [default]
    return {*listed, listed_split} - {"", Split.UNASSIGNED}


def placed(value: Sequence[str], said: Sequence[Any]) -> list[str]:
    """An image that is listed in two splits goes to `test`. One that a person has moved stays."""
    split, listed_split = value
    listed = listed_splits(said, listed_split)
    if not listed:
        return [split, listed_split]
    wanted = Split.TEST.value if len(listed) > 1 else next(iter(listed))
    moved_by_hand = split != (listed_split or Split.UNASSIGNED)
    if wanted != listed_split and (not moved_by_hand or split == Split.UNASSIGNED):
        split = wanted
    return [split, wanted]


# Labels


def label_key(label: list[Any]) -> Hashable:
    return label[0], *(round(corner) for corner in label[1:5] if corner is not None)


def label_counts(labels: Labels) -> Counter[Hashable]:
    return Counter(map(label_key, labels))


def lacking(labels: Labels, known: Counter[Hashable]) -> Labels:
    """Return the labels that `known` does not account for."""
    known = known.copy()
    found = []
    for label in labels:
        key = label_key(label)
        known[key] -= 1
        if known[key] < 0:
            found.append(label)
    return found


def corrected_labels(before: Labels, after: Labels) -> Counter[Hashable]:
    """Count the labels that a correction took away, which importing them again must not bring back."""
    left = label_counts(after)
    return Counter({key: count for key, count in label_counts(before).items() if count > left[key]})


def keeping_boxes(own: Labels, stated: Labels) -> Labels:
    """Return the labels that replace `own`. A file with only classes says nothing against the boxes.

    A box stays if its class is stated. If one class goes and one comes, its boxes take the new class.
    """
    if any(label[1] is not None for label in stated):
        return stated
    had = {label[0] for label in own}
    wanted = {label[0] for label in stated}
    gone = had - wanted
    new = wanted - had
    renamed = dict(zip(gone, new, strict=True)) if len(gone) == len(new) == 1 else {}
    kept = [[renamed.get(name, name), *corners] for name, *corners in own if name in wanted or renamed]
    return kept + [label for label in stated if label[0] in new and not renamed]


# Attributes. The value is a list of [name, value] pairs.


def attribute_key(pair: Sequence[str]) -> Hashable:
    name, value = pair
    return (name, value) if name == Attribute.TAG else name


def with_attributes(own: Sequence[Sequence[str]], stated: Sequence[Sequence[str]]) -> list[list[str]]:
    """Tags add up, and a named value replaces the earlier one. Of two that are stated, the first counts."""
    by_key = {attribute_key(pair): list(pair) for pair in (*own, *reversed(stated))}
    return sorted(by_key.values())


# Histories


def apply(field: str, value: Any, step: Step, corrected: Counter[Hashable]) -> Any:
    """Return the value after what a step said. `corrected` counts the labels that must not come back."""
    match field:
        case "split":
            return placed(value, step.said)
        case "labels" if step.replaces_labels and value:
            return keeping_boxes(value, step.said)
        case "labels":
            known = label_counts(value) if step.replaces_labels else label_counts(value) | corrected
            return value + lacking(step.said, known)
        case "attributes":
            return with_attributes(value, step.said)
        case "metadata":
            return step.said | value
        case "external_id":
            return value or step.said
        case _:
            return step.said


def without_steps(
    field: str, steps: Sequence[Step], dropped: Sequence[bool], now: Any
) -> tuple[Any, list[Step]]:
    """Replay a field's history without some steps. Return its value, and the other steps as they then are.

    Whatever changed between two steps, or since the last, was a person's doing, and is done again too.
    """
    value = steps[0].before
    recorded = value
    corrected: Counter[Hashable] = Counter()
    kept: list[Step] = []
    for step, is_dropped in zip(steps, dropped, strict=True):
        value = _with_edits(field, value, recorded, step.before)
        if field == "labels":
            corrected |= corrected_labels(recorded, step.before)
        recorded = step.after
        if is_dropped:
            continue
        is_as_it_was = not any(dropped[: len(kept) + 1])
        after = step.after if is_as_it_was else apply(field, value, step, corrected)
        if field == "labels":
            corrected |= corrected_labels(value, after)
        kept.append(step._replace(before=value, after=after))
        value = after
    return _with_edits(field, value, recorded, now), kept


def _with_edits(field: str, value: Any, before: Any, after: Any) -> Any:
    """Do to `value` what a person did who turned `before` into `after`."""
    if before == after:
        return value
    if field == "labels":
        return _merged(value, before, after, tuple)
    if field == "attributes":
        return sorted(_merged(value, before, after, attribute_key))
    if field == "split":
        return [own if old == new else new for own, old, new in zip(value, before, after, strict=True)]
    return after


def _merged(own: list[Any], before: list[Any], after: list[Any], key: Callable[[Any], Hashable]) -> list[Any]:
    changes: dict[Hashable, tuple[list[Any], list[Any]]] = defaultdict(lambda: ([], []))
    for side, items in enumerate((before, after)):
        for item in items:
            changes[key(item)][side].append(item)
    edited = {name for name, (old, new) in changes.items() if old != new}
    return [item for item in own if key(item) not in edited] + [item for item in after if key(item) in edited]
