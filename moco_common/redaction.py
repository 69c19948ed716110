"""Fills regions of an image with black: in a rendition, or in a file of the image's own format and depth."""

import io
import math
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from moco_common.deep_images import GDAL_NODATA, PNG_MARK, first_page, is_deep, page_bands
from moco_common.images import inspect_image, load_in_own_colours
from moco_common.png import COLOUR_CHUNKS, HEADER_END, png_chunks
from moco_common.tiff_pages import from_main_page

Region = Sequence[float]  # left, top, right and bottom, as shares of the upright image's width and height

_SHRINKING_REACH = 4  # pixels of the smaller picture, over which shrinking spreads what lies in a region
_COLOUR_REACH = 1  # Lossy formats keep colour at half size, so it spills this many pixels.
_ROUNDING = 1e-6
_RGB = 2  # TIFF's photometric interpretation
_SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 95, "subsampling": 0},
    "WEBP": {"lossless": True},
    "TIFF": {"compression": "tiff_adobe_deflate"},
    "HEIF": {"quality": 95, "chroma": 444},
    "AVIF": {"quality": 95, "subsampling": "4:4:4"},
}


def hidden_in_rendition(jpeg: bytes, regions: Sequence[Region], *, max_side: int) -> bytes:
    """Fill the regions in a rendition that was made with `max_side`."""
    if not regions:
        return jpeg
    picture = Image.open(io.BytesIO(jpeg), formats=["JPEG"])
    margin = _SHRINKING_REACH if max(picture.size) >= max_side else _COLOUR_REACH
    for box in _pixel_boxes(regions, *picture.size, margin):
        picture.paste("black", box)
    output = io.BytesIO()
    picture.save(output, "JPEG", quality=85)
    return output.getvalue()


def with_regions_hidden(data: bytes, regions: Sequence[Region], max_pixels: int) -> bytes:
    """Return a new, upright file of the one picture. It has no metadata, and so no thumbnail of the old."""
    stream = from_main_page(io.BytesIO(data))
    if is_deep(stream):
        orientation = inspect_image(data, max_pixels=max_pixels).orientation
        if data.startswith(PNG_MARK):
            return _deep_png(data, regions, orientation)
        return _deep_tiff(stream, regions, orientation)
    picture = load_in_own_colours(data, max_pixels=max_pixels)
    black: Any = Image.new("RGB", (1, 1)).convert(picture.mode).getpixel((0, 0))
    is_lossy = picture.format in ("JPEG", "HEIF", "AVIF") or (picture.format == "WEBP" and b"VP8 " in data)
    for box in _pixel_boxes(regions, *picture.size, _COLOUR_REACH if is_lossy else 0):
        picture.paste(black, box)
    output = io.BytesIO()
    profile = picture.info.get("icc_profile")
    options = _SAVE_OPTIONS.get(picture.format or "", {}) | ({"icc_profile": profile} if profile else {})
    picture.save(output, picture.format, **options)
    return output.getvalue()


def _pixel_boxes(
    regions: Sequence[Region], width: int, height: int, margin: int = 0
) -> Iterator[tuple[int, int, int, int]]:
    """Yield boxes that hold every pixel that a region touches."""
    for left, top, right, bottom in regions:
        yield (
            max(0, math.floor(left * width + _ROUNDING) - margin),
            max(0, math.floor(top * height + _ROUNDING) - margin),
            min(width, math.ceil(right * width - _ROUNDING) + margin),
            min(height, math.ceil(bottom * height - _ROUNDING) + margin),
        )


def _filled(bands: np.ndarray, regions: Sequence[Region], orientation: int, *, has_alpha: bool) -> np.ndarray:
    """Return rows, columns and bands upright, with zero in every band of the regions, also in unseen ones."""
    if orientation in (5, 6, 7, 8):
        bands = bands.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        bands = bands[:, ::-1]
    if orientation in (3, 4, 7, 8):
        bands = bands[::-1]
    bands = np.array(bands, order="C")
    fill = np.zeros(bands.shape[2], bands.dtype)
    if has_alpha:
        fill[-1] = np.nanmax(bands[..., -1])
    for left, top, right, bottom in _pixel_boxes(regions, bands.shape[1], bands.shape[0]):
        bands[top:bottom, left:right] = fill
    return bands


def _deep_png(data: bytes, regions: Sequence[Region], orientation: int) -> bytes:
    import imagecodecs

    bands = np.atleast_3d(imagecodecs.png_decode(data))
    bands = _filled(bands, regions, orientation, has_alpha=bands.shape[2] in (2, 4))
    plain = bytes(imagecodecs.png_encode(bands if bands.shape[2] > 1 else bands[..., 0]))
    colour = [chunk for name, chunk in png_chunks(data) if name in COLOUR_CHUNKS]
    return b"".join([plain[:HEADER_END], *colour, plain[HEADER_END:]])


def _deep_tiff(stream: BinaryIO, regions: Sequence[Region], orientation: int) -> bytes:
    import tifffile

    page = first_page(stream)
    has_alpha = bool(page.extrasamples and page.extrasamples[-1])
    bands = _filled(page_bands(page), regions, orientation, has_alpha=has_alpha)
    has_bands = bands.shape[2] > 1
    output = io.BytesIO()
    tifffile.imwrite(
        output,
        bands if has_bands else bands[..., 0],
        photometric=page.photometric,
        planarconfig="contig" if has_bands else None,
        extrasamples=page.extrasamples or [0] * (bands.shape[2] - (3 if page.photometric == _RGB else 1)),
        iccprofile=page.iccprofile,
        compression="zlib",
        metadata=None,
        software=False,
        extratags=[
            (tag.code, tag.dtype, tag.count, tag.value, True) for tag in page.tags if tag.code == GDAL_NODATA
        ],
    )
    return output.getvalue()
