"""Images with more than 8 bits or more bands than colours, as thermal cameras and satellites make them."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from PIL import ExifTags, Image

from moco_common.errors import MocoError

if TYPE_CHECKING:
    from tifffile import TiffPage

TIFF_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
PNG_MARK = b"\x89PNG\r\n\x1a\n"
_PNG_DEPTH_AT = 24
GDAL_NODATA = 42113
_GREY_OR_RGB = (0, 1, 2)  # TIFF's photometric interpretations: white is zero, black is zero, RGB
_BYTES_A_PIXEL = 4  # what Pillow needs for a colour image, so the limit on pixels also bounds memory
_STRIP_PIXELS = 1 << 20
_SAMPLE_PIXELS = 1 << 19
# What sensors and mosaics write for "nothing here", often without declaring it.
_FILL_VALUES = (0, -999, -9999, -32767, -32768, 32767, 65535)
_LONE_DISTANCE = 10  # times the range of the other values
# The editor's lowest brightness reaches this far above white, and its lowest contrast this far below black.
_HEADROOM = 1.5
_FOOTROOM = 0.75


@dataclass(frozen=True)
class Tone:
    """The editor's two sliders, which mean what the CSS filters of the same names do."""

    brightness: float = 1.0
    contrast: float = 1.0


@dataclass(frozen=True)
class Levels:
    """The values that are shown as black and white, and the lowest and highest that there are."""

    black: float
    white: float
    lowest: float
    highest: float


@dataclass
class DeepImage:
    values: np.ndarray  # rows, columns, and one or three bands
    format: str
    alpha: np.ndarray | None = None
    no_data: float | None = None
    is_inverted: bool = False
    orientation: int = 1
    profile: bytes | None = None

    def to_8_bits(self, tone: Tone) -> Image.Image:
        """Return the picture with its real range spread from black to white."""
        height, width, bands = self.values.shape
        mode = "L" if bands == 1 else "RGB"
        picture = Image.new(mode if self.alpha is None else f"{mode}A", (width, height))
        levels = self._levels()
        rows = math.ceil(_STRIP_PIXELS / width)
        for top in range(0, height, rows):
            strip = self._strip(slice(top, top + rows), levels, tone)
            picture.paste(Image.fromarray(strip[..., 0] if strip.shape[2] == 1 else strip), (0, top))
        picture.format = self.format
        picture.info["icc_profile"] = self.profile
        picture.getexif()[ExifTags.Base.Orientation] = self.orientation
        return picture

    def _strip(self, rows: slice, levels: Levels, tone: Tone) -> np.ndarray:
        values = self.values[rows]
        has_data = self._has_data(values)
        shade = np.where(has_data, values, levels.black).astype(np.float64)
        shade = (shade - levels.black) / (levels.white - levels.black)
        if tone != Tone():
            shade = _within_reach(shade, levels)
        if self.is_inverted:
            shade = 1 - shade
        shade = (shade * tone.brightness - 0.5) * tone.contrast + 0.5
        shade[~has_data] = 0
        if self.alpha is not None:
            shade = np.dstack([shade, self.alpha[rows] / _opaque(self.alpha)])
        return (np.nan_to_num(shade).clip(0, 1) * 255).round().astype(np.uint8)

    def _has_data(self, values: np.ndarray) -> np.ndarray:
        has_data = np.abs(values) < 1e30 if values.dtype.kind == "f" else np.ones(values.shape, bool)
        if self.no_data is not None:
            with np.errstate(over="ignore"):
                has_data &= (values != self.no_data).any(axis=2, keepdims=True)
        return has_data

    def _levels(self) -> Levels:
        if self.values.dtype == np.uint8:
            return Levels(0, 255, 0, 255)
        height, width, bands = self.values.shape
        step = math.ceil(math.sqrt(height * width / _SAMPLE_PIXELS))
        sample = self.values[::step, ::step]
        counts = self._has_data(sample)
        if self.alpha is not None:
            counts &= self.alpha[::step, ::step, None] > 0
        values = sample[counts].astype(np.float64)
        if not values.size:
            return Levels(0, 1, 0, 1)
        black, white = _real_range(values)
        # Colours keep their hue only if zero stays black, and all three bands share one scale.
        if bands == 3 and 0 <= black < white / 4:
            black = 0
            if self.values.dtype == np.uint16 and white >= 2**15:
                white = 2**16 - 1  # a finished photograph
        if black == white:
            black = min(black, 0)
            white = max(white, 1)
        return Levels(black, white, values.min(), values.max())


def is_deep(stream: BinaryIO) -> bool:
    """Say whether Pillow would lose some of the image's depth, or mistake its bands. It reads the header."""
    stream.seek(0)
    head = stream.read(32)
    stream.seek(0)
    if head.startswith(PNG_MARK):
        return head[_PNG_DEPTH_AT : _PNG_DEPTH_AT + 1] == b"\x10"
    if not head.startswith(TIFF_MARKS):
        return False
    try:
        page = first_page(stream)
        if page.photometric not in _GREY_OR_RGB:
            return False
        colours = 3 if page.photometric == 2 else 1
        return page.bitspersample > 8 or page.samplesperpixel > colours
    except Exception:  # tifffile lets every kind of error out of a damaged file, which Pillow then names
        return False
    finally:
        stream.seek(0)


def read_deep(stream: BinaryIO, max_pixels: int) -> DeepImage:
    """Decode an image for which `is_deep` holds."""
    is_png = stream.read(len(PNG_MARK)) == PNG_MARK
    stream.seek(0)
    try:
        return _read_png(stream, max_pixels) if is_png else _read_tiff(stream, max_pixels)
    except (MocoError, MemoryError, Image.DecompressionBombError):
        raise
    except Exception as error:  # each codec has errors of its own
        raise MocoError(f"The image is damaged: {error}") from error


def check_pixels(width: int, height: int, max_pixels: int) -> None:
    if width * height > max_pixels:
        raise MocoError(
            f"The image is {width:,} x {height:,} pixels, over the limit of {max_pixels / 1e6:g} megapixels."
        )


def _read_png(stream: BinaryIO, max_pixels: int) -> DeepImage:
    import imagecodecs

    with Image.open(stream, formats=["PNG"]) as header:
        check_pixels(header.width, header.height, max_pixels)
        profile = header.info.get("icc_profile")
        # Without EXIF before the pixels, Pillow would decode them all to look for it.
        orientation = header.getexif().get(ExifTags.Base.Orientation, 1) if "exif" in header.info else 1
    stream.seek(0)
    bands = np.atleast_3d(imagecodecs.png_decode(stream.read()))
    image = DeepImage(bands, "PNG", orientation=orientation, profile=profile)
    if bands.shape[2] in (2, 4):
        image.values = bands[..., :-1]
        image.alpha = _as_alpha(bands[..., -1])
    return image


def _read_tiff(stream: BinaryIO, max_pixels: int) -> DeepImage:
    page = first_page(stream)
    check_pixels(page.imagewidth, page.imagelength, max_pixels)
    if page.dtype is None or page.dtype.kind not in "uif":
        raise MocoError("The TIFF holds complex or packed numbers, which cannot be shown as a picture.")
    size = max(page.nbytes, math.prod(page.chunks) * page.dtype.itemsize)
    if size > max_pixels * _BYTES_A_PIXEL:
        raise MocoError(
            f"The TIFF's {page.samplesperpixel:,} bands unpack to {size / 1e6:,.0f} MB, over the limit of "
            f"{max_pixels * _BYTES_A_PIXEL / 1e6:,g} MB. Save it with only the bands to show."
        )
    bands = page_bands(page)
    alpha = None
    if page.extrasamples and page.extrasamples[-1]:
        alpha = _as_alpha(bands[..., -1])
    colours = bands.shape[2] - (alpha is not None)
    no_data = page.tags.valueof(GDAL_NODATA)
    return DeepImage(
        bands[..., : 3 if colours >= 3 else 1],
        "TIFF",
        alpha=alpha,
        no_data=float(no_data.replace(",", ".")) if no_data else None,
        is_inverted=page.photometric == 0,
        orientation=int(page.tags.valueof(ExifTags.Base.Orientation, 1)),
        profile=page.iccprofile,
    )


def first_page(stream: BinaryIO) -> "TiffPage":
    import tifffile

    # Without a name, tifffile would take the stream's for a path.
    return tifffile.TiffFile(stream, name="image.tif", offset=0).pages.first


def page_bands(page: "TiffPage") -> np.ndarray:
    """Return the page's values by row, column and band, however the file orders them."""
    values = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # planes, rows, columns, samples
    return values[0] if len(values) == 1 else np.moveaxis(values[..., 0], 0, 2)


def _opaque(alpha: np.ndarray) -> float:
    if alpha.dtype.kind == "f":
        return 255 if np.nanmax(alpha) > 1 else 1
    return 255 if alpha.max() <= 255 else np.iinfo(alpha.dtype).max


def _as_alpha(band: np.ndarray) -> np.ndarray | None:
    """Return the band if it is mostly clear or opaque. Many tools call an infrared band alpha."""
    opaque = np.count_nonzero(band == _opaque(band))
    clear = band.size - np.count_nonzero(band)
    return band if opaque and opaque + clear >= band.size / 2 else None


def _real_range(values: np.ndarray) -> tuple[float, float]:
    """Return the range of the values, without those that lie far from nearly all others."""
    measured = values[~np.isin(values, [*_FILL_VALUES, *_lone_extremes(values)])]
    for candidates, percent in ((measured, 1), (measured, 0), (values, 0)):
        if candidates.size:
            low, high = np.percentile(candidates, [percent, 100 - percent])
            if high > low:
                break
    spread = high - low
    near = values[(values >= low - spread / 2) & (values <= high + spread / 2)]
    # The margin keeps what was left out apart from the darkest and the brightest of the rest.
    return max(values.min(), near.min() - spread / 20), min(values.max(), near.max() + spread / 20)


def _lone_extremes(values: np.ndarray) -> list[float]:
    """Return the lowest and the highest value if it lies far from all others, however often it occurs."""
    lowest = values.min()
    highest = values.max()
    others = values[(values > lowest) & (values < highest)]
    if not others.size:
        return []
    middle = others.mean()
    return [value for value in (lowest, highest) if abs(value - middle) > _LONE_DISTANCE * np.ptp(others)]


def _within_reach(shade: np.ndarray, levels: Levels) -> np.ndarray:
    """Compress what lies beyond black and white, so that the sliders can bring all of it into view."""
    span = levels.white - levels.black
    above = max(math.log1p(max(levels.highest - levels.white, 0) / span) / _HEADROOM, 1)
    below = max(math.log1p(max(levels.black - levels.lowest, 0) / span) / _FOOTROOM, 1)
    inside = shade.clip(0, 1)
    beyond = np.log1p(np.abs(shade - inside))
    return inside + np.where(shade > 1, beyond / above, -beyond / below)
