"""Fixed sets of images, so that a form or an address goes on meaning the images that a person saw."""

import base64
import secrets
import zlib
from collections.abc import Sequence
from datetime import timedelta

import numpy as np
from django.utils import timezone

from datasets.models import Dataset, Selection
from moco_common.errors import MocoError

MAX_PACKED_IDS = 10_000_000
PICTURES_KEPT = timedelta(days=30)


def pack_ids(ids: Sequence[int]) -> str:
    """Return the ids as a short text: the gaps between them, compressed."""
    gaps = np.diff(np.sort(np.array(ids, "<i8")), prepend=0)
    return base64.urlsafe_b64encode(zlib.compress(gaps.astype("<i8").tobytes(), 1)).decode()


def unpack_ids(text: str) -> list[int]:
    """Return the sorted ids in a text from `pack_ids`. Raise MocoError for any other text."""
    try:
        reader = zlib.decompressobj()
        gaps = reader.decompress(base64.urlsafe_b64decode(text), 8 * MAX_PACKED_IDS)
        if reader.eof:
            return np.frombuffer(gaps, "<i8").cumsum().tolist()
    except (ValueError, zlib.error):
        pass
    raise MocoError("The selection cannot be read. Reload the page and select the images again.")


def save_selection(*, dataset: Dataset, image_ids: Sequence[int] = (), picture: str = "") -> Selection:
    """Store the images or the picture under a key that cannot be guessed."""
    values = {"key": secrets.token_hex(16), "images": pack_ids(image_ids), "picture": picture}
    return dataset.selections.create(**values)


def forget_old_pictures() -> None:
    """Delete the pictures that were uploaded for a search longer ago than `PICTURES_KEPT`."""
    Selection.objects.exclude(picture="").filter(created_at__lt=timezone.now() - PICTURES_KEPT).delete()
