"""Choosing the regions of an image that are hidden. People draw them, and nothing detects them."""

from collections.abc import Sequence

from django.db import transaction

from datasets.core import slots
from datasets.core.redactions import hidden_boxes
from datasets.edits.changes import Edit, apply_edits
from datasets.models import Activity, Image, User
from moco_common.errors import Conflict, MocoError

MAX_REGIONS = 1000

Boxes = Sequence[Sequence[float]]


@transaction.atomic
def set_redactions(
    *, image: Image, user: User, boxes: Boxes, previous: Boxes | None = None
) -> Activity | None:
    """Replace the hidden regions of an image and its twins. Return None if that changes nothing.

    With `previous`, refuse if someone else has changed them since.
    """
    if len(boxes) > MAX_REGIONS:
        raise MocoError(f"An image can have {MAX_REGIONS:,} hidden regions. Draw larger ones.")
    wanted = [_within(image, box) for box in boxes]
    twins = image.dataset.images.filter(sha256=image.sha256)
    slots.lock(twins)
    edits = [
        Edit(pk, None, {"redactions": stored or []}, {"redactions": wanted})
        for pk, stored in twins.values_list("id", "redactions")
        if (stored or []) != wanted
    ]
    if not edits:
        return None
    if previous is not None and list(map(list, previous)) != hidden_boxes(image):
        raise Conflict(
            "Someone else has changed these regions. Reload to see theirs, or save again to replace them."
        )
    activity = image.dataset.activities.create(user=user, title=f"Change the hidden regions of {image.name}")
    apply_edits(activity=activity, edits=edits)
    return activity


def _within(image: Image, box: Sequence[float]) -> list[float]:
    """Return the part of the box that lies on the image."""
    left, top, right, bottom = box
    shown = f"[{', '.join(f'{side:g}' for side in box)}]"
    if right <= left or bottom <= top:
        raise MocoError(f"The region {shown} has no area. Give its left, top, right and bottom.")
    if max(box) <= 1 < min(image.width, image.height):
        raise MocoError(
            f"The region {shown} lies within one pixel. Give pixels, and not shares of the image."
        )
    if right <= 0 or bottom <= 0 or left >= image.width or top >= image.height:
        raise MocoError(f"The region {shown} lies outside the image's {image.width} × {image.height} pixels.")
    return list(map(float, [max(left, 0), max(top, 0), min(right, image.width), min(bottom, image.height)]))
