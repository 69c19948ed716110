"""Image bytes, stored once by SHA-256, and their cached browser renditions."""

import hashlib

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from moco_common.errors import MocoError
from moco_common.images import rendition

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


def read_image(sha256: str) -> bytes:
    try:
        with default_storage.open(original_name(sha256)) as file:
            return file.read()
    except FileNotFoundError:
        raise MocoError(f"The stored image {original_name(sha256)} is missing. Import it again.") from None


def read_rendition(sha256: str, size: str) -> bytes:
    name = _rendition_name(sha256, size)
    try:
        with default_storage.open(name) as file:
            return file.read()
    except FileNotFoundError:
        side, pixels = RENDITION_SIDES[size], settings.MOCO_MAX_IMAGE_PIXELS
        data = rendition(read_image(sha256), max_side=side, max_pixels=pixels)
        default_storage.save(name, ContentFile(data))
        return data


def delete_image(sha256: str) -> None:
    """Remove the bytes and renditions. The caller makes sure that no image uses them."""
    for name in (original_name(sha256), *(_rendition_name(sha256, size) for size in RENDITION_SIDES)):
        default_storage.delete(name)
