"""Finds a TIFF's picture where the file begins with a thumbnail, as some scanners and cameras write it."""

import io
import struct
from itertools import chain
from typing import BinaryIO

from moco_common.deep_images import TIFF_MARKS


def from_main_page(stream: BinaryIO) -> BinaryIO:
    """Return the stream, or a copy of it whose header points past the thumbnail, for any decoder."""
    stream.seek(0)
    is_tiff = stream.read(4) in TIFF_MARKS
    stream.seek(0)
    pointer = _main_page_pointer(stream) if is_tiff else b""
    stream.seek(0)
    if not pointer:
        return stream
    copy = io.BytesIO(stream.read())
    copy.seek(len(pointer))  # It stands at byte 4, or at byte 8 in a BigTIFF, where it is 8 bytes long.
    copy.write(pointer)
    copy.seek(0)
    return copy


def _main_page_pointer(stream: BinaryIO) -> bytes:
    """Return the place of the first full-sized page as a header holds it, unless that page is first."""
    import tifffile

    try:
        tiff = tifffile.TiffFile(stream, name="image.tif", offset=0)
        first = tiff.pages.first
        if not first.is_reduced:
            return b""
        sub_pages = list(first.pages) if first.pages else []
        for frame in chain(sub_pages, tiff.pages):
            page = frame.aspage()
            if not (page.is_reduced or page.is_mask):
                return struct.pack(tiff.tiff.offsetformat, page.offset)
    except Exception:  # tifffile lets every kind of error out of a damaged file, which Pillow then names
        return b""
    return b""
