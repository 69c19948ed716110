"""Takes the metadata out of a TIFF. Pages and pixels stay where they are, and all else becomes zeros."""

import io
import re
import struct
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from datasets.privacy.location.findings import CAMERA_TAGS, GPS, OTHER, XMP, Stripped
from moco_common.redaction import with_regions_hidden

if TYPE_CHECKING:
    from tifffile import TiffFormat, TiffPage, TiffTag

# What a reader needs to decode a page and show it.
_KEPT = frozenset(
    [
        *range(254, 267),  # size, depth, compression and colours
        *(273, 274, *range(277, 285), *range(290, 294), 296, 297, 301),  # strips, orientation and resolution
        *(*range(317, 326), 330, 332, 334, 336, *range(338, 343), 347),  # palette, tiles and sub-pages
        *(*range(529, 533), *range(32995, 32999)),  # YCbCr and volumes
        *(34675, 42113, 50674),  # the colour profile, the value for "no data" and LERC's parameters
    ]
)
_NAMES = {
    700: XMP,
    34853: GPS,
    **dict.fromkeys([33550, 33922, 34264, 34735, 34736, 34737, 50844], "GeoTIFF positions"),
}
_DESCRIPTION = 270
_SHAPE_ONLY = re.compile(r'\{"shape": \[[\d, ]*\]\}')  # the description that tifffile gives every file
_OLD_JPEG = 6  # a compression whose tags point all over the file
_DEEPEST_SUB_PAGE = 4


def strip_tiff(data: bytes, max_pixels: int) -> Stripped:
    import tifffile

    file = tifffile.TiffFile(io.BytesIO(data), is_lsm=False, is_ndpi=False, is_scanimage=False)
    pages = list(_with_sub_pages(file.pages))
    removed = {_NAMES.get(tag.code, OTHER) for page in pages for tag in page.tags if not _is_plain(tag)}
    if not removed:
        return Stripped(data, removed)
    if any(page.compression == _OLD_JPEG for page in pages):
        return Stripped(with_regions_hidden(data, [], max_pixels), removed)
    spans = [(0, 16 if file.is_bigtiff else 8)]
    for page in pages:
        spans += zip(page.dataoffsets, page.databytecounts, strict=False)
        spans += [(tag.valueoffset, tag.valuebytecount) for tag in page.tags if tag.code in _KEPT]
    plain = bytearray(len(data))
    for start, length in spans:
        plain[start : start + length] = data[start : start + length]
    for page in pages:
        directory = _directory(data, page, file.tiff)
        plain[page.offset : page.offset + len(directory)] = directory
    return Stripped(bytes(plain), removed)


def _with_sub_pages(pages: Iterable[Any], depth: int = 0) -> Iterator["TiffPage"]:
    if depth > _DEEPEST_SUB_PAGE:
        raise ValueError("its pages contain each other")
    for page in pages:
        yield page
        yield from _with_sub_pages(page.pages or (), depth + 1)


def _is_plain(tag: "TiffTag") -> bool:
    if tag.code == _DESCRIPTION:
        return bool(_SHAPE_ONLY.fullmatch(str(tag.value)))
    return tag.code in _KEPT or tag.code in CAMERA_TAGS


def _directory(data: bytes, page: "TiffPage", layout: "TiffFormat") -> bytes:
    """Return the page's list of tags with only those that are kept, as long as it was before."""
    (count,) = struct.unpack_from(layout.tagnoformat, data, page.offset)
    entries_end = page.offset + layout.tagnosize + count * layout.tagsize
    next_page = data[entries_end : entries_end + layout.offsetsize]
    entries = [data[tag.offset : tag.offset + layout.tagsize] for tag in page.tags if tag.code in _KEPT]
    directory = struct.pack(layout.tagnoformat, len(entries)) + b"".join(entries) + next_page
    return directory.ljust(entries_end + layout.offsetsize - page.offset, b"\0")
