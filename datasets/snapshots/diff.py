"""What changed between two snapshots."""

import heapq
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from datasets.models import Snapshot
from datasets.snapshots.services import FrozenImage, read_snapshot

KINDS = (
    "image added",
    "image removed",
    "image moved",
    "labels changed",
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
        if old.labels != new.labels:
            yield "labels changed", _classes(old), _classes(new)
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


def _classes(image: FrozenImage) -> str:
    return ", ".join(sorted(label.name for label in image.labels))
