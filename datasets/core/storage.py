"""Image bytes, stored once by SHA-256, and their cached browser renditions."""

import hashlib
from collections.abc import Collection
from contextlib import AbstractContextManager
from typing import BinaryIO, cast

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from datasets.models import Image, Vector
from moco_common.deep_images import Tone, is_deep
from moco_common.errors import MocoError
from moco_common.images import rendition
from worker.db.locks import named_lock

RENDITION_SIDES = {"thumb": 400, "view": 2048, "full": 8192}


def original_name(sha256: str) -> str:
    return f"images/{sha256[:2]}/{sha256}"


def _rendition_name(sha256: str, size: str) -> str:
    return f"renditions/{sha256[:2]}/{sha256}-{size}.jpg"


def store_image(data: bytes) -> str:
    """Keep the bytes as they are, and return their hash."""
    sha256 = hashlib.sha256(data).hexdigest()
    if not default_storage.exists(original_name(sha256)):
        default_storage.save(original_name(sha256), ContentFile(data))
    return sha256


def _open_image(sha256: str) -> BinaryIO:
    try:
        return cast(BinaryIO, default_storage.open(original_name(sha256)))
    except FileNotFoundError:
        raise MocoError(f"The stored image {original_name(sha256)} is missing. Import it again.") from None


def read_image(sha256: str) -> bytes:
    with _open_image(sha256) as file:
        return file.read()


def read_rendition(sha256: str, size: str) -> bytes:
    name = _rendition_name(sha256, size)
    try:
        with default_storage.open(name) as file:
            return file.read()
    except FileNotFoundError:
        side = RENDITION_SIDES[size]
        pixels = settings.MOCO_MAX_IMAGE_PIXELS
        with _open_image(sha256) as original:
            data = rendition(original, max_side=side, max_pixels=pixels)
        default_storage.save(name, ContentFile(data))
        if not default_storage.exists(original_name(sha256)):  # it was purged meanwhile
            default_storage.delete(name)
        return data


def toned_rendition(sha256: str, size: str, tone: Tone) -> bytes | None:
    """Return a deep image with this brightness and contrast, or None if the image is not deep."""
    with _open_image(sha256) as original:
        if not is_deep(original):
            return None
        side = RENDITION_SIDES[size]
        return rendition(original, max_side=side, max_pixels=settings.MOCO_MAX_IMAGE_PIXELS, tone=tone)


def open_stream(name: str) -> BinaryIO:
    """Open a stored file for one pass. S3's usual file would download all of it before its first byte."""
    file = default_storage.open(name)
    return cast(BinaryIO, file.obj.get()["Body"] if hasattr(file, "obj") else file)


def image_files_lock() -> AbstractContextManager[None]:
    """Hold this from seeing that a file is stored until its row is committed, and while deleting files.

    Otherwise a deletion that sees no row yet would take the file from under the new one.
    """
    return named_lock("images")


def delete_unused_files(hashes: Collection[str], leaving: Collection[int] = ()) -> set[str]:
    """Delete the files and vectors that no image uses but those with the ids `leaving`. Hold the lock.

    Return the hashes that were deleted.
    """
    used = Image.objects.filter(sha256__in=hashes).exclude(pk__in=leaving)
    unused = set(hashes) - set(used.values_list("sha256", flat=True))
    for sha256 in unused:
        for name in (original_name(sha256), *(_rendition_name(sha256, size) for size in RENDITION_SIDES)):
            default_storage.delete(name)
    Vector.objects.filter(sha256__in=unused).delete()
    return unused
