"""Takes the metadata out of the formats that are a row of chunks: JPEG, PNG, WebP and GIF."""

import re
import struct
import zlib

from PIL import ExifTags, Image

from datasets.privacy.location.findings import EXIF_PREFIX, Stripped, found_in_exif, found_in_other
from moco_common.images import inspect_image
from moco_common.png import COLOUR_CHUNKS, HEADER_END, png_chunks

_JPEG_MARKER = re.compile(rb"\xff([^\x00\xff\xd0-\xd7\x01])")
_JPEG_KEPT = (b"JFIF\0", b"ICC_PROFILE\0", b"Adobe")
_PNG_KEPT = COLOUR_CHUNKS | set(b"IHDR PLTE IDAT IEND tRNS sBIT pHYs bKGD acTL fcTL fdAT tIME".split())
_PNG_PLAIN_TEXT = (b"Software\0", b"date:create\0", b"date:modify\0")
_WEBP_KEPT = frozenset([b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"ICCP", b"ANIM", b"ANMF"])
_WEBP_HAS_EXIF = 0x08
_WEBP_HAS_XMP = 0x04
_GIF_EXTENSION = 0x21
_GIF_PICTURE = 0x2C
_GIF_KEPT = (b"\xf9", b"\xff\x0bNETSCAPE", b"\xff\x0bICCRGBG1")  # transparency, looping and colour


def strip_jpeg(data: bytes, max_pixels: int) -> Stripped:
    """It stops at the first picture's end, since an MPO's further pictures have metadata of their own."""
    parts = []
    removed: set[str] = set()
    position = 2
    while (marker := _JPEG_MARKER.search(data, position)) and marker[1] != b"\xd9":
        parts.append(data[position : marker.start()])
        position = marker.end() + struct.unpack_from(">H", data, marker.end())[0]
        content = data[marker.end() + 2 : position]
        is_metadata = b"\xe0" <= marker[1] <= b"\xef" or marker[1] == b"\xfe"
        if not is_metadata or (marker[1] != b"\xfe" and content.startswith(_JPEG_KEPT)):
            parts.append(data[marker.start() : position])
        else:
            removed |= found_in_exif(content) if content.startswith(EXIF_PREFIX) else found_in_other(content)
    end = marker.end() if marker else len(data)
    parts.append(data[position:end])
    removed |= found_in_other(data[end:])
    if not removed:
        return Stripped(data, removed)
    if exif := _orientation_only(data, max_pixels):
        parts.insert(0, b"\xff\xe1" + struct.pack(">H", len(exif) + 8) + EXIF_PREFIX + exif)
    return Stripped(b"".join([data[:2], *parts]), removed)


def strip_png(data: bytes, max_pixels: int) -> Stripped:
    parts = [data[:8]]
    removed: set[str] = set()
    end = 8
    for name, chunk in png_chunks(data):
        end += len(chunk)
        content = chunk[8:-4]
        if name in _PNG_KEPT:
            parts.append(chunk)
        elif name == b"eXIf":
            removed |= found_in_exif(content)
        elif not (name == b"tEXt" and content.startswith(_PNG_PLAIN_TEXT)):
            removed |= found_in_other(content)
    removed |= found_in_other(data[end:])
    if not removed:
        return Stripped(data, removed)
    plain = b"".join(parts)
    if exif := _orientation_only(data, max_pixels):
        chunk = struct.pack(">I", len(exif)) + b"eXIf" + exif + struct.pack(">I", zlib.crc32(b"eXIf" + exif))
        plain = plain[:HEADER_END] + chunk + plain[HEADER_END:]
    return Stripped(plain, removed)


def strip_webp(data: bytes, max_pixels: int) -> Stripped:
    body = bytearray(b"WEBP")
    size = min(len(data), 8 + struct.unpack_from("<I", data, 4)[0])
    removed = found_in_other(data[size:])
    position = 12
    while position + 8 <= size:
        name, length = struct.unpack_from("<4sI", data, position)
        end = position + 8 + length + length % 2
        if name in _WEBP_KEPT:
            body += data[position:end]
        elif name == b"EXIF":
            removed |= found_in_exif(data[position + 8 : end])
        else:
            removed |= found_in_other(data[position:end])
        position = end
    if not removed:
        return Stripped(data, removed)
    if body[4:8] == b"VP8X":  # Without this chunk, no reader looks for EXIF.
        body[12] &= ~(_WEBP_HAS_EXIF | _WEBP_HAS_XMP)
        if exif := _orientation_only(data, max_pixels):
            body[12] |= _WEBP_HAS_EXIF
            body += b"EXIF" + struct.pack("<I", len(exif)) + exif + b"\0" * (len(exif) % 2)
    return Stripped(b"RIFF" + struct.pack("<I", len(body)) + body, removed)


def strip_gif(data: bytes) -> Stripped:
    position = 13 + _palette_length(data[10])
    parts = [data[:position]]
    removed: set[str] = set()
    while position < len(data) and data[position] in (_GIF_EXTENSION, _GIF_PICTURE):
        start = position
        is_picture = data[start] == _GIF_PICTURE
        position += 11 + _palette_length(data[start + 9]) if is_picture else 2
        # Each piece begins with its length, and the last is 0.
        while position < len(data) and data[position]:
            position += 1 + data[position]
        position += 1
        if is_picture or data.startswith(_GIF_KEPT, start + 1):
            parts.append(data[start:position])
        else:
            removed |= found_in_other(data[start:position])
    removed |= found_in_other(data[position + 1 :])
    return Stripped(b"".join([*parts, b";"]) if removed else data, removed)


def _palette_length(flags: int) -> int:
    return 3 * (2 << (flags & 7)) if flags & 0x80 else 0


def _orientation_only(data: bytes, max_pixels: int) -> bytes:
    orientation = inspect_image(data, max_pixels=max_pixels).orientation
    if orientation not in range(2, 9):
        return b""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif.tobytes().removeprefix(EXIF_PREFIX)
