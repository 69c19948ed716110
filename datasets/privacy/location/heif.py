"""Takes the metadata out of HEIC and AVIF files by overwriting it, so that nothing in them has to move.

Orientation and colour are properties of the picture there, and no part of its EXIF.
"""

import io
import struct
from collections.abc import Iterator
from typing import NamedTuple

from datasets.privacy.location.findings import Stripped, found_in_exif, found_in_other

_EMPTY_EXIF = b"\0\0\0\0MM\0*\0\0\0\x08"
_EMPTY_XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"/>'
_METADATA_ITEMS = (b"Exif", b"mime", b"uri ")
_PICTURE_BOXES = (b"ftyp", b"meta", b"mdat", b"moov", b"mini")
_IN_DATA_BOX = 1  # a way to store an item; 0 is anywhere in the file


class Box(NamedTuple):
    kind: bytes
    start: int
    content: int  # where it begins, after the box's length and kind
    end: int


def strip_heif(data: bytes) -> Stripped:
    plain = bytearray(data)
    removed: set[str] = set()
    boxes = list(_boxes(data, 0, len(data)))
    for meta in (box for box in boxes if box.kind == b"meta"):
        for kind, spans in _metadata_items(data, meta):
            content = b"".join(data[span] for span in spans)
            if kind == b"Exif":
                removed |= found_in_exif(content[4 + int.from_bytes(content[:4]) :])
            else:
                removed |= found_in_other(content)
            blank = io.BytesIO(_blank(kind, len(content)))
            for span in spans:
                plain[span] = blank.read(len(data[span]))
    for box in _other_boxes(data, boxes):
        removed |= found_in_other(data[box.content : box.end])
        plain[box.start + 4 : box.start + 8] = b"free"
        plain[box.content : box.end] = bytes(box.end - box.content)
    end = boxes[-1].end
    removed |= found_in_other(data[end:])
    return Stripped(bytes(plain[:end]) if removed else data, removed)


def _blank(kind: bytes, length: int) -> bytes:
    if kind == b"mime":
        return (_EMPTY_XMP if length >= len(_EMPTY_XMP) else b"").ljust(length)
    return (_EMPTY_EXIF if kind == b"Exif" else b"").ljust(length, b"\0")


def _boxes(data: bytes, start: int, end: int) -> Iterator[Box]:
    while start + 8 <= end:
        length, kind = struct.unpack_from(">I4s", data, start)
        content = start + 8
        if length == 1:
            (length,) = struct.unpack_from(">Q", data, content)
            content += 8
        box_end = start + length if length else end
        if not content <= box_end <= end:
            return
        yield Box(kind, start, content, box_end)
        start = box_end


def _other_boxes(data: bytes, boxes: list[Box]) -> Iterator[Box]:
    """Yield what cameras add beside the picture, such as a clip, and the notes of an image sequence."""
    for box in boxes:
        if box.kind not in _PICTURE_BOXES:
            yield box
        elif box.kind == b"moov":
            inner = list(_boxes(data, box.content, box.end))
            tracks = [track for track in inner if track.kind == b"trak"]
            inner += [part for track in tracks for part in _boxes(data, track.content, track.end)]
            yield from (part for part in inner if part.kind in (b"udta", b"meta", b"uuid"))


def _metadata_items(data: bytes, meta: Box) -> Iterator[tuple[bytes, list[slice]]]:
    """Yield the kind of each item that is no picture, and where its parts lie."""
    inner = {box.kind: box for box in _boxes(data, meta.content + 4, meta.end)}
    listing = inner[b"iinf"]
    first_entry = listing.content + (8 if data[listing.content] else 6)
    places = _item_places(data, inner)
    for entry in _boxes(data, first_entry, listing.end):
        layout = ">IH4s" if data[entry.content] > 2 else ">HH4s"
        item_id, _, kind = struct.unpack_from(layout, data, entry.content + 4)
        if kind in _METADATA_ITEMS:
            yield kind, places.get(item_id, [])


def _item_places(data: bytes, boxes: dict[bytes, Box]) -> dict[int, list[slice]]:
    """Read the box `iloc`, whose numbers have the widths that its first bytes give."""
    stream = io.BytesIO(data[boxes[b"iloc"].content : boxes[b"iloc"].end])

    def number(width: int) -> int:
        if len(digits := stream.read(width)) < width:
            raise ValueError("its list of items is cut short")
        return int.from_bytes(digits)

    version = number(4) >> 24
    offset_width, length_width = divmod(number(1), 16)
    base_width, index_width = divmod(number(1), 16)
    id_width = 4 if version == 2 else 2
    places: dict[int, list[slice]] = {}
    for _ in range(number(id_width)):
        spans = places[number(id_width)] = []
        method = number(2) & 15 if version else 0
        number(2)  # which file holds it
        base = number(base_width)
        if method == _IN_DATA_BOX:
            base += boxes[b"idat"].content
        for _ in range(number(2)):
            number(index_width if version else 0)
            start = base + number(offset_width)
            spans.append(slice(start, start + number(length_width)))
    return places
