"""The name and the bytes under which an image leaves, so that the format's loaders can open it."""

import io
from pathlib import PurePosixPath
from typing import Any

from django.conf import settings
from PIL import Image as Picture

from datasets.formats.location import without_location
from moco_common.deep_images import is_deep
from moco_common.images import IMAGE_SUFFIXES, image_suffix, load_image

_HUGGING_FACE = IMAGE_SUFFIXES - {".heic", ".heif", ".avif", ".mpo"}
LOADABLE_SUFFIXES = {
    "imagefolder": _HUGGING_FACE,
    "parquet": _HUGGING_FACE,
    "yolo": frozenset([".jpg", ".jpeg", ".mpo", ".png", ".bmp", ".tif", ".tiff", ".webp"]),
}
_SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 95},
    "TIFF": {"compression": "tiff_adobe_deflate"},
}


def exported_name(name: str, format_name: str) -> str:
    is_skipped = (
        format_name in LOADABLE_SUFFIXES
        and PurePosixPath(name).suffix.lower() not in LOADABLE_SUFFIXES[format_name]
    )
    return f"{name}.jpg" if is_skipped else name


def exported_bytes(data: bytes, format_name: str, *, strip_location: bool) -> bytes:
    max_pixels = settings.MOCO_MAX_IMAGE_PIXELS
    if kind := _conversion(data, format_name):
        output = io.BytesIO()
        load_image(data, max_pixels=max_pixels).save(output, kind, **_SAVE_OPTIONS.get(kind, {}))
        return output.getvalue()
    return without_location(data, max_pixels) if strip_location else data


def _conversion(data: bytes, format_name: str) -> str:
    """Return Pillow's name for the format in which the shown picture must replace these bytes, or ""."""
    if format_name not in LOADABLE_SUFFIXES:
        return ""
    suffix = image_suffix(data)
    if suffix not in LOADABLE_SUFFIXES[format_name]:
        return "JPEG"
    # Ultralytics keeps only the top 8 bits, which are all alike in a thermal image.
    if is_deep(io.BytesIO(data)) and (format_name == "yolo" or not _pillow_opens(data)):
        return "PNG" if suffix == ".png" else "TIFF"
    return ""


def _pillow_opens(data: bytes) -> bool:
    try:
        Picture.open(io.BytesIO(data), formats=["PNG", "TIFF"]).close()
    except (OSError, Picture.DecompressionBombError):
        return False
    return True
