"""Says what a block of an image's metadata holds, in the words that an export lists."""

import warnings
from typing import NamedTuple

from PIL import ExifTags, Image

from moco_common.images import DECODE_ERRORS

GPS = "GPS data"
XMP = "XMP"
MAKER_NOTES = "maker notes"
THUMBNAIL = "embedded thumbnails"
OTHER = "other metadata"

EXIF_PREFIX = b"Exif\0\0"
CAMERA_TAGS = frozenset([271, 272, 305, 306])  # make, model, software and time
_PLAIN_EXIF = frozenset(
    [
        *CAMERA_TAGS,
        *(256, 257, 258, 262, 274, 277, 282, 283, 296, 531),  # size, orientation and resolution
        ExifTags.IFD.Exif,
        *range(0x829A, 0x829E),  # exposure
        *range(0x8822, 0x8825),
        *range(0x8827, 0x8836),  # sensitivity
        *range(0x9000, 0x9005),  # times, without their zones
        *range(0x9101, 0x920B),  # shutter, aperture and flash
        *range(0x9290, 0x9293),
        *range(0xA000, 0xA004),  # colour space and size
        ExifTags.IFD.Interop,
        *range(0xA20E, 0xA40B),  # sensor and scene
        *range(0xA432, 0xA435),  # lens
    ]
)


class Stripped(NamedTuple):
    data: bytes
    removed: set[str]  # empty if `data` is the file as it came


def found_in_exif(block: bytes) -> set[str]:
    exif = Image.Exif()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", UserWarning)  # Pillow passes over what it cannot read.
            exif.load(block)
            tags = {*exif, *exif.get_ifd(ExifTags.IFD.Exif)}
            found = {THUMBNAIL} if exif.get_ifd(ExifTags.IFD.IFD1) else set()
    except (*DECODE_ERRORS, UserWarning):
        return {OTHER}
    names: dict[int, str] = {ExifTags.IFD.GPSInfo: GPS, ExifTags.IFD.MakerNote: MAKER_NOTES}
    return found | {names.get(tag, OTHER) for tag in tags - _PLAIN_EXIF}


def found_in_other(block: bytes) -> set[str]:
    if not block.strip(b"\0 "):
        return set()
    return {XMP if b"xmp" in block[:200].lower() or b"ns.adobe.com/xap" in block[:200] else OTHER}
