"""The name and the bytes under which an image leaves, so that the format's loaders can open it."""

import io
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

from django.conf import settings
from PIL import Image as Picture

from datasets.privacy.location import without_location
from datasets.privacy.location.findings import Stripped
from moco_common.deep_images import is_deep
from moco_common.images import IMAGE_SUFFIXES, image_suffix, load_image
from moco_common.redaction import Region, with_regions_hidden
from moco_common.tiff_pages import from_main_page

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


def exported_file(
    data: bytes, format_name: str, regions: Sequence[Region], *, strip_location: bool
) -> Stripped:
    """Return the bytes that leave, and the kinds of metadata that they have lost."""
    max_pixels = settings.MOCO_MAX_IMAGE_PIXELS
    kind = _conversion(data, format_name)
    if not (strip_location or regions or kind):
        return Stripped(data, set())
    plain, removed = without_location(data, max_pixels)
    if regions:
        plain = with_regions_hidden(plain, regions, max_pixels)
    if kind:
        output = io.BytesIO()
        load_image(plain, max_pixels=max_pixels).save(output, kind, **_SAVE_OPTIONS.get(kind, {}))
        plain = output.getvalue()
    return Stripped(plain, removed)


def _conversion(data: bytes, format_name: str) -> str:
    """Return Pillow's name for the format in which the shown picture must replace these bytes, or ""."""
    if format_name not in LOADABLE_SUFFIXES:
        return ""
    suffix = image_suffix(data)
    if suffix not in LOADABLE_SUFFIXES[format_name]:
        return "JPEG"
    if from_main_page(stream := io.BytesIO(data)) is not stream:  # Loaders would take its thumbnail.
        return "TIFF"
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
