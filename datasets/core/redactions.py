"""The regions that reviewers have hidden. One that is drawn on a file holds for its twins in the dataset."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping

from django.db.models import QuerySet

from datasets.core.copies import update_copies
from datasets.core.storage import RENDITION_SIDES, read_rendition, toned_rendition
from datasets.models import Dataset, Image, User
from moco_common.deep_images import Tone
from moco_common.redaction import Region, hidden_in_rendition


def hidden_boxes(image: Image) -> list[list[float]]:
    """Return the boxes that are hidden in the image, in upright pixels."""
    stored = _redacted(image.dataset_id).filter(sha256=image.sha256).values_list("redactions", flat=True)
    return list(map(list, dict.fromkeys(tuple(box) for boxes in stored for box in boxes or ())))


def leave_regions_to_twins(image: Image) -> None:
    """Call it before the image's row goes. A twin that was imported later has no regions of its own."""
    if boxes := hidden_boxes(image):
        twins = Image.objects.filter(dataset=image.dataset_id, sha256=image.sha256)
        twins.update(redactions=boxes)
        update_copies(image.dataset_id, list(twins.values_list("id", flat=True)))


def hidden_regions(dataset_id: int, sha256: str) -> list[Region]:
    return _by_hash(_redacted(dataset_id).filter(sha256=sha256)).get(sha256, [])


def all_hidden_regions(dataset: Dataset) -> dict[str, list[Region]]:
    """Map the hash of each file that has any to its regions."""
    return _by_hash(_redacted(dataset.pk))


def regions_digest(regions: Mapping[str, list[Region]]) -> str:
    """Return a text that changes whenever the regions do. It is empty if there are none."""
    return hashlib.sha256(json.dumps(regions, sort_keys=True).encode()).hexdigest() if regions else ""


def rendition_for(user: User, image: Image, size: str, tone: Tone | None = None) -> bytes | None:
    """Return the picture that this person may see. With a `tone`, that is None unless the image is deep."""
    jpeg = toned_rendition(image.sha256, size, tone) if tone else read_rendition(image.sha256, size)
    if jpeg is None or user.can_review:
        return jpeg
    regions = hidden_regions(image.dataset_id, image.sha256)
    return hidden_in_rendition(jpeg, regions, max_side=RENDITION_SIDES[size])


def _redacted(dataset_id: int) -> QuerySet[Image]:
    return Image.objects.filter(dataset=dataset_id, redactions__isnull=False).order_by("id")


def _by_hash(images: QuerySet[Image]) -> dict[str, list[Region]]:
    found: dict[str, list[Region]] = defaultdict(list)
    for sha256, width, height, boxes in images.values_list("sha256", "width", "height", "redactions"):
        for left, top, right, bottom in boxes or ():
            found[sha256].append((left / width, top / height, right / width, bottom / height))
    return dict(found)
