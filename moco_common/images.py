"""The one image loader: the browser, the models and exported sizes all see the same pixels."""

import io
import math
import re
import struct
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import pillow_heif
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from moco_common.deep_images import PNG_MARK, TIFF_MARKS, Tone, check_pixels, is_deep, read_deep
from moco_common.errors import MocoError
from moco_common.tiff_pages import from_main_page

pillow_heif.register_heif_opener(thumbnails=False)

MAX_PIXELS = 150_000_000
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"}
    | {".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".heic", ".heif", ".avif"}
)
IMAGE_SUFFIX_PATTERN = "|".join(map(re.escape, sorted(IMAGE_SUFFIXES)))

ImageSource = bytes | Path | BinaryIO

# Naming the decoders keeps uploads away from the rest, some of which run outside programs.
DECODERS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF")
DECODE_ERRORS = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, struct.error)
_PILLOW_LIMIT_LOCK = threading.Lock()
# A process decodes one image of more pixels than this at a time, and shrinks it a tile at a time.
_HUGE_PIXELS = 16_000_000
_HUGE_LOCK = threading.Lock()
_TILE_SIDE = 1024
_AS_IT_IS = Tone()


@dataclass(frozen=True)
class ImageInfo:
    """An image's upright size, Pillow's name for its file format, and the EXIF orientation that turns it."""

    width: int
    height: int
    format: str
    orientation: int


def load_image(
    source: ImageSource, *, max_side: int | None = None, max_pixels: int = MAX_PIXELS, tone: Tone = _AS_IT_IS
) -> Image.Image:
    """Decode to upright sRGB. With `max_side`, shrink so that neither side is longer.

    `tone` applies only to a deep image, before it is cut to 8 bits.
    """
    with _opened(source, max_pixels, tone) as image:
        # A progressive JPEG needs memory for its full size, however small it is decoded.
        is_huge = image.width * image.height > _HUGE_PIXELS and bool(image.info.get("progressive"))
        if max_side and max(image.size) > max_side:
            scale = max_side / max(image.size)
            image.draft(None, (math.ceil(image.width * scale), math.ceil(image.height * scale)))
        needs_tiles = image.width * image.height > _HUGE_PIXELS
        with _one_at_a_time() if is_huge or needs_tiles else nullcontext():
            image.load()
            orientation = _orientation(image)
            result = _shrunk_by_tiles(image, max_side) if needs_tiles and max_side else _to_srgb(image)
    if max_side:
        result.thumbnail((max_side, max_side), Image.Resampling.LANCZOS)
    _turn_upright(result, orientation)  # last, when the image is small
    return result


def load_in_own_colours(source: ImageSource, *, max_pixels: int = MAX_PIXELS) -> Image.Image:
    """Decode upright, with any transparency and `format`. Of the metadata, only the colour profile stays."""
    with _opened(source, max_pixels) as image:
        image.load()
        orientation = _orientation(image)
        if image.has_transparency_data:
            result = image.convert("LA" if image.mode in ("L", "LA") else "RGBA")
        else:
            result = image.convert("RGB") if image.mode == "P" else image.copy()
        _turn_upright(result, orientation)
        result.info = {"icc_profile": image.info["icc_profile"]} if image.info.get("icc_profile") else {}
        result.format = "JPEG" if image.format == "MPO" else image.format
    return result


def _turn_upright(image: Image.Image, orientation: int) -> None:
    image.info = {}  # so that turning sees none of the camera's other tags
    image.getexif()[ExifTags.Base.Orientation] = orientation
    ImageOps.exif_transpose(image, in_place=True)


def inspect_image(source: ImageSource, *, max_pixels: int = MAX_PIXELS) -> ImageInfo:
    """Check that the whole file decodes, as cheaply as its format allows, and return its size and format."""
    with _opened(source, max_pixels) as image:
        width, height = image.size
        if image.draft(None, (1, 1)) is None:
            image.load()
            width, height = image.size  # TIFF and HEIF turn themselves upright as they load.
        else:
            image.load()
        orientation = _orientation(image)
        if orientation in (5, 6, 7, 8):
            width, height = height, width
        return ImageInfo(width, height, image.format or "", orientation)


def rendition(
    source: ImageSource, *, max_side: int, max_pixels: int = MAX_PIXELS, tone: Tone = _AS_IT_IS
) -> bytes:
    """Return the image as a JPEG for browsers: upright, in sRGB and with no EXIF."""
    output = io.BytesIO()
    image = load_image(source, max_side=max_side, max_pixels=max_pixels, tone=tone)
    image.save(output, "JPEG", quality=85)
    return output.getvalue()


def image_suffix(data: bytes) -> str:
    """Return the usual extension for an image's bytes. It is .jpg for anything unknown."""
    return _suffix_of(data) or ".jpg"


def looks_like_image(head: bytes) -> bool:
    """Whether a file's first bytes (32 are enough) are those of an image that we can read."""
    return bool(_suffix_of(head))


def _suffix_of(head: bytes) -> str:
    marks = {
        ".jpg": head.startswith(b"\xff\xd8\xff"),
        ".png": head.startswith(PNG_MARK),
        ".tif": head.startswith(TIFF_MARKS),
        ".gif": head.startswith((b"GIF87a", b"GIF89a")),
        ".webp": head[:4] == b"RIFF" and head[8:12] == b"WEBP",
        ".bmp": head[:2] == b"BM" and head[6:10] == b"\0\0\0\0",
        ".avif": head[4:8] == b"ftyp" and b"avif" in head[8:32],
        ".heic": head[4:8] == b"ftyp"
        and head[8:12] in (b"heic", b"heix", b"heim", b"heis", b"hevc", b"mif1", b"msf1"),
    }
    return next((suffix for suffix, is_there in marks.items() if is_there), "")


@contextmanager
def _opened(source: ImageSource, max_pixels: int, tone: Tone = _AS_IT_IS) -> Iterator[Image.Image]:
    # Pillow has one limit for the process. It is only ever raised to ours, since putting it back would race.
    with _PILLOW_LIMIT_LOCK:
        if Image.MAX_IMAGE_PIXELS is not None:
            Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, max_pixels)
    try:
        with warnings.catch_warnings(), ExitStack() as stack:
            warnings.simplefilter("ignore", UserWarning)  # Odd camera metadata is not damage.
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # It is refused below.
            stream = from_main_page(_as_stream(source, stack))
            if is_deep(stream):
                with _one_at_a_time():
                    picture = read_deep(stream, max_pixels).to_8_bits(tone)
                yield picture
                return
            with Image.open(stream, formats=DECODERS) as image:
                check_pixels(image.width, image.height, max_pixels)
                if image.format == "GIF" and getattr(image, "is_animated", False):
                    raise MocoError("The GIF is animated. Save it as a clip, or save one of its frames.")
                yield image
    except Image.DecompressionBombError as error:
        raise MocoError(f"The image is over the limit of {max_pixels / 1e6:g} megapixels.") from error
    except UnidentifiedImageError as error:
        raise MocoError(
            "The file is not a readable JPEG, PNG, WebP, TIFF, BMP, GIF, HEIC or AVIF image."
        ) from error
    except FileNotFoundError as error:
        raise MocoError("The image file is missing.") from error
    except DECODE_ERRORS as error:
        raise MocoError(f"The image is damaged: {error}") from error


def _as_stream(source: ImageSource, stack: ExitStack) -> BinaryIO:
    if isinstance(source, bytes):
        return io.BytesIO(source)
    if isinstance(source, str | Path):
        return stack.enter_context(Path(source).open("rb"))
    return source if source.seekable() else io.BytesIO(source.read())


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    with _HUGE_LOCK:
        # glibc gives back only blocks of over 32 MB at once. Each thread would keep Pillow's smaller ones.
        Image.core.set_block_size(64 << 20)
        yield


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except DECODE_ERRORS:
        return 1  # Viewers show an image with unreadable EXIF as it is stored.


def _shrunk_by_tiles(image: Image.Image, max_side: int) -> Image.Image:
    """Convert and shrink an image without a second copy of it at full size. This closes the image."""
    scale = max(1, max(image.size) / max_side)
    width, height = (max(1, round(side / scale)) for side in image.size)
    step = math.ceil(_TILE_SIDE / scale)
    placed = []

    def spans(small: int, large: int) -> Iterator[tuple[int, int, int, int, float, float]]:
        """Yield each tile's start and size, the source pixels that it reads, and its place in those."""
        for start in range(0, small, step):
            end = min(start + step, small)
            reach = 3 * large / small + 1
            low = start * large / small
            high = end * large / small
            first = max(0, int(low - reach))
            last = min(large, math.ceil(high + reach))
            yield start, end - start, first, last, low - first, high - first

    with tempfile.TemporaryFile() as spool:  # so that the image and the result are never in memory together
        for y, rows, top, bottom, y1, y2 in spans(height, image.height):
            for x, columns, left, right, x1, x2 in spans(width, image.width):
                tile = _to_srgb(image.crop((left, top, right, bottom)))
                tile = tile.resize((columns, rows), Image.Resampling.LANCZOS, (x1, y1, x2, y2))
                spool.write(tile.tobytes())
                placed.append((x, y, columns, rows))
        image.close()
        spool.seek(0)
        result = Image.new("RGB", (width, height))
        for x, y, columns, rows in placed:
            result.paste(Image.frombytes("RGB", (columns, rows), spool.read(3 * columns * rows)), (x, y))
    return result


def _to_srgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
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
