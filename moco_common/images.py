"""The one image loader: the browser, the models and exported sizes all see the same pixels."""

import io
import math
import re
import struct
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from moco_common.errors import MocoError

pillow_heif.register_heif_opener(thumbnails=False)

MAX_PIXELS = 150_000_000
IMAGE_SUFFIXES = frozenset(
    [".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".tif", ".tiff", ".bmp", ".heic", ".heif"]
)
IMAGE_SUFFIX_PATTERN = "|".join(map(re.escape, sorted(IMAGE_SUFFIXES)))

ImageSource = bytes | Path | BinaryIO

# Naming the decoders keeps uploads away from the rest, some of which run outside programs.
_DECODERS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "HEIF")
_READ_ERRORS = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, struct.error)
_PILLOW_LIMIT_LOCK = threading.Lock()


@dataclass(frozen=True)
class ImageInfo:
    """An image's upright size, and Pillow's name for its file format."""

    width: int
    height: int
    format: str


def load_image(
    source: ImageSource, *, max_side: int | None = None, max_pixels: int = MAX_PIXELS
) -> Image.Image:
    """Decode to upright sRGB. With `max_side`, shrink so that neither side is longer."""
    with _opened(source, max_pixels) as image:
        if max_side and max(image.size) > max_side:
            scale = max_side / max(image.size)
            image.draft(None, (math.ceil(image.width * scale), math.ceil(image.height * scale)))
        image.load()
        orientation = _orientation(image)
        result = _to_srgb(image)
    if max_side:
        result.thumbnail((max_side, max_side), Image.Resampling.LANCZOS)
    result.info = {}
    # Turning comes last, when the image is small, and sees none of the camera's other tags.
    result.getexif()[ExifTags.Base.Orientation] = orientation
    ImageOps.exif_transpose(result, in_place=True)
    return result


def inspect_image(source: ImageSource, *, max_pixels: int = MAX_PIXELS) -> ImageInfo:
    """Check that the whole file decodes, as cheaply as its format allows, and return its size and format."""
    with _opened(source, max_pixels) as image:
        width, height = image.size
        if image.draft(None, (1, 1)) is None:
            image.load()
            width, height = image.size  # TIFF and HEIF turn themselves upright as they load.
        else:
            image.load()
        if _orientation(image) in (5, 6, 7, 8):
            width, height = height, width
        return ImageInfo(width, height, image.format or "")


def rendition(source: ImageSource, *, max_side: int, max_pixels: int = MAX_PIXELS) -> bytes:
    """Return the image as a JPEG for browsers: upright, in sRGB and with no EXIF."""
    output = io.BytesIO()
    image = load_image(source, max_side=max_side, max_pixels=max_pixels)
    image.save(output, "JPEG", quality=85)
    return output.getvalue()


def looks_like_image(head: bytes) -> bool:
    """Whether a file's first bytes (32 are enough) are those of an image that we can read."""
    return (
        head.startswith((b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n", b"II*\0", b"MM\0*"))
        or (head[:4] == b"RIFF" and head[8:12] == b"WEBP")
        or (head[:2] == b"BM" and head[6:10] == b"\0\0\0\0")
        or (head[4:8] == b"ftyp" and head[8:12] in (b"heic", b"heix", b"mif1"))
    )


@contextmanager
def _opened(source: ImageSource, max_pixels: int) -> Iterator[Image.Image]:
    stream = io.BytesIO(source) if isinstance(source, bytes) else source
    # Pillow has one limit for the process. It is only ever raised to ours, since putting it back would race.
    with _PILLOW_LIMIT_LOCK:
        if Image.MAX_IMAGE_PIXELS is not None:
            Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, max_pixels)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # Odd camera metadata is not damage.
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # It is refused below.
            with Image.open(stream, formats=_DECODERS) as image:
                if image.width * image.height > max_pixels:
                    raise MocoError(
                        f"The image is {image.width:,} x {image.height:,} pixels, over the "
                        f"limit of {max_pixels / 1e6:g} megapixels."
                    )
                yield image
    except Image.DecompressionBombError as error:
        raise MocoError(f"The image is over the limit of {max_pixels / 1e6:g} megapixels.") from error
    except UnidentifiedImageError as error:
        raise MocoError("The file is not a readable JPEG, PNG, WebP, TIFF, BMP or HEIC image.") from error
    except FileNotFoundError as error:
        raise MocoError("The image file is missing.") from error
    except _READ_ERRORS as error:
        raise MocoError(f"The image is damaged: {error}") from error


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except _READ_ERRORS:
        return 1  # Viewers show an image with unreadable EXIF as it is stored.


def _to_srgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        return _to_eight_bits(image).convert("RGB")
    if image.has_transparency_data:
        paper = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(paper, image.convert("RGBA")).convert("RGB")
    if profile and image.mode in ("RGB", "CMYK", "L"):
        try:
            embedded = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            if "srgb" not in (embedded.profile.profile_description or "").lower():
                srgb = ImageCms.createProfile("sRGB")
                if converted := ImageCms.profileToProfile(image, embedded, srgb, outputMode="RGB"):
                    return converted
        except (OSError, ImageCms.PyCMSError):
            pass  # Browsers, too, take an image with a broken profile to be sRGB.
    return image.convert("RGB")


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Scale deep grey images, which Pillow's own conversion clips to white."""
    values = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0)
    low, high = min(float(values.min()), 0.0), float(values.max())
    # Sensors put 10, 12 or 14 bits in a 16-bit file; the full range would show them black.
    bits = max(8, int(max(high, 0)).bit_length())
    high = max(high, 1.0) if image.mode == "F" else 2.0**bits - 1
    return Image.fromarray(((values - low) * (255 / (high - low))).round().astype(np.uint8))
