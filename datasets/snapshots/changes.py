"""What changed from one snapshot to another."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple, TypeVar

from datasets.core.attributes import as_pairs
from datasets.formats.positions import is_position
from datasets.models import Snapshot
from datasets.snapshots.services import FrozenImage, FrozenLabel, read_snapshot

Item = TypeVar("Item")

CHANGES_KEPT = 5000
KINDS = (
    "image added",
    "image removed",
    "image moved",
    "labels changed",
    "metadata changed",
    "caption added",
    "caption removed",
    "caption edited",
    "status changed",
)


class Change(NamedTuple):
    kind: str
    image_id: int
    image: str
    before: str = ""
    after: str = ""


def changes(old: Snapshot, new: Snapshot) -> Iterator[Change]:
    """Yield the changes from one snapshot to the other. Both are in id order, so they are streamed."""
    sides = (
        ((image.id, 0, image) for image in read_snapshot(old)),
        ((i.id, 1, i) for i in read_snapshot(new)),
    )
    for _, pair in groupby(heapq.merge(*sides), key=lambda row: row[0]):
        found = {side: image for _, side, image in pair}
        if found.get(0) != found.get(1):
            image = found.get(1) or found[0]
            for kind, before, after in _differences(found.get(0), found.get(1)):
                yield Change(kind, image.id, image.name, before, after)


def _differences(old: FrozenImage | None, new: FrozenImage | None) -> Iterator[tuple[str, str, str]]:
    if old and new:
        if old.split != new.split:
            yield "image moved", old.split, new.split
        if Counter(old.labels) != Counter(new.labels):
            yield "labels changed", _labels_only_in(old, new), _labels_only_in(new, old)
        if old.metadata.get("fields") != new.metadata.get("fields"):
            yield "metadata changed", _values_only_in(old, new), _values_only_in(new, old)
    else:
        yield "image added" if new else "image removed", old.split if old else "", new.split if new else ""
    before = {caption.id: caption for caption in old.captions} if old else {}
    for caption in new.captions if new else ():
        earlier = before.pop(caption.id, None)
        if earlier is None:
            yield "caption added", "", caption.text
        elif earlier.text != caption.text:
            yield "caption edited", earlier.text, caption.text
        elif earlier.status != caption.status:
            yield "status changed", earlier.status, f"{caption.status}: {caption.text}"
    for caption in before.values():
        yield "caption removed", caption.text, ""


def _only_in(own: Iterable[Item], other: Iterable[Item]) -> list[Item]:
    return list((Counter(own) - Counter(other)).elements())


def _labels_only_in(image: FrozenImage, other: FrozenImage) -> str:
    return "; ".join(map(_label_text, _only_in(image.labels, other.labels)))


def _label_text(label: FrozenLabel) -> str:
    name = f"{label.name} (crowd)" if label.is_crowd else label.name
    corners = [f"{side:.10g}" for side in label[1:5] if side is not None]
    return f"{name} at [{', '.join(corners)}]" if corners else name


def _values_only_in(image: FrozenImage, other: FrozenImage) -> str:
    """A comparison may be published beside a release, so it names a position without giving it."""
    pairs = _only_in(*(as_pairs(side.metadata.get("fields", {})) for side in (image, other)))
    return "; ".join(
        f"{name}: {'(a position)' if is_position(name, value) else value}" for name, value in pairs
    )
