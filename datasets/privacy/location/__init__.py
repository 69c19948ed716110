"""Removes where a photo was taken, without touching its pixels.

A position hides in EXIF, XMP, maker notes, comments and appended pictures. An image that holds anything but
plain facts about its camera loses all metadata except orientation and colour. Any other keeps its bytes.
"""

import struct

from datasets.privacy.location import chunks, heif, tiff
from datasets.privacy.location.findings import Stripped
from moco_common.errors import MocoError
from moco_common.images import image_suffix


def without_location(data: bytes, max_pixels: int) -> Stripped:
    if data.startswith(b"BM"):  # BMP has no place for metadata.
        return Stripped(data, set())
    try:
        if data[4:8] == b"ftyp":  # HEIC and AVIF
            return heif.strip_heif(data)
        match image_suffix(data):
            case ".png":
                return chunks.strip_png(data, max_pixels)
            case ".webp":
                return chunks.strip_webp(data, max_pixels)
            case ".gif":
                return chunks.strip_gif(data)
            case ".tif":
                return tiff.strip_tiff(data, max_pixels)
            case _:
                return chunks.strip_jpeg(data, max_pixels)
    except (OSError, ValueError, LookupError, struct.error) as error:
        raise MocoError(f"Its metadata cannot be removed: {error}") from error
