"""Removes where a photo was taken. GPS hides in EXIF, XMP and maker notes, so all of those go."""

import io
import re
import struct
import zlib

from PIL import ExifTags, Image, ImageOps

from moco_common.deep_images import is_deep, tiff_without_tags
from moco_common.errors import MocoError
from moco_common.images import inspect_image

_JPEG_MARKER = re.compile(rb"\xff([^\x00\xff\xd0-\xd7\x01])")
_JPEG_KEPT = (b"JFIF\0", b"ICC_PROFILE\0", b"Adobe")
_PNG_KEPT = frozenset(b"IHDR PLTE IDAT IEND tRNS gAMA cHRM sRGB iCCP cICP sBIT pHYs bKGD".split())
_WEBP_KEPT = frozenset([b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"ICCP", b"ANIM", b"ANMF"])
_WEBP_HAS_EXIF = 0x08
_WEBP_HAS_XMP = 0x04
_EXIF_PREFIX = b"Exif\0\0"


def without_location(data: bytes, max_pixels: int) -> bytes:
    """Return the image's bytes without metadata. Only TIFF, GIF, HEIC and AVIF are encoded again, upright."""
    kind = inspect_image(data, max_pixels=max_pixels).format
    if kind == "BMP":
        return data
    try:
        if kind == "TIFF" and is_deep(stream := io.BytesIO(data)):
            return tiff_without_tags(stream)
        with Image.open(io.BytesIO(data), formats=["JPEG" if kind == "MPO" else kind]) as image:
            if kind in ("TIFF", "GIF", "HEIF", "AVIF"):
                return _saved_again(image, kind)
            exif = _orientation_only(image)
        return {"PNG": _png, "WEBP": _webp}.get(kind, _jpeg)(data, exif)
    except (OSError, ValueError, SyntaxError, struct.error) as error:
        raise MocoError(f"Its metadata cannot be removed: {error}") from error


def _orientation_only(image: Image.Image) -> bytes:
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    if orientation not in range(2, 9):
        return b""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif.tobytes().removeprefix(_EXIF_PREFIX)


def _jpeg(data: bytes, exif: bytes) -> bytes:
    """It stops at the first picture's end, since an MPO's further pictures have metadata of their own."""
    parts = [data[:2]]
    position = 2
    if exif:
        parts.append(b"\xff\xe1" + struct.pack(">H", len(exif) + 8) + _EXIF_PREFIX + exif)
    while (found := _JPEG_MARKER.search(data, position)) and found[1] != b"\xd9":
        parts.append(data[position : found.start()])
        position = found.end() + struct.unpack_from(">H", data, found.end())[0]
        is_metadata = b"\xe0" <= found[1] <= b"\xef" or found[1] == b"\xfe"
        if not is_metadata or data.startswith(_JPEG_KEPT, found.end() + 2):
            parts.append(data[found.start() : position])
    return b"".join([*parts, data[position : found.end() if found else None]])


def _png(data: bytes, exif: bytes) -> bytes:
    parts = [data[:8]]
    position = 8
    name = b""
    while name != b"IEND" and position + 8 <= len(data):
        length, name = struct.unpack_from(">I4s", data, position)
        if name in _PNG_KEPT:
            parts.append(data[position : position + length + 12])
        if name == b"IHDR" and exif:
            chunk = b"eXIf" + exif
            parts.append(struct.pack(">I", len(exif)) + chunk + struct.pack(">I", zlib.crc32(chunk)))
        position += length + 12
    return b"".join(parts)


def _webp(data: bytes, exif: bytes) -> bytes:
    body = bytearray(b"WEBP")
    position = 12
    while position + 8 <= len(data):
        name, length = struct.unpack_from("<4sI", data, position)
        end = position + 8 + length + length % 2
        if name in _WEBP_KEPT:
            body += data[position:end]
        position = end
    if body[4:8] == b"VP8X":
        body[12] = body[12] & ~(_WEBP_HAS_EXIF | _WEBP_HAS_XMP) | _WEBP_HAS_EXIF * bool(exif)
    if exif:
        body += b"EXIF" + struct.pack("<I", len(exif)) + exif + b"\0" * (len(exif) % 2)
    return b"RIFF" + struct.pack("<I", len(body)) + body


def _saved_again(image: Image.Image, kind: str) -> bytes:
    upright = ImageOps.exif_transpose(image).copy()  # a copy has none of the file's tags
    upright.info = {key: value for key, value in image.info.items() if key in ("icc_profile", "transparency")}
    output = io.BytesIO()
    if kind == "TIFF":
        upright.save(output, kind, compression="tiff_adobe_deflate")
    else:
        upright.save(output, kind, quality=95)
    return output.getvalue()
