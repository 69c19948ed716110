"""Images with a planted position, and a planted pattern for a region to hide."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import tifffile
from PIL import ExifTags, Image

LATITUDE = "52.520817"
LONGITUDE = "13.409419"
SECONDS = 14_941  # of the latitude, in thousandths, as EXIF stores them
XMP = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><a GPSLatitude="{LATITUDE}"/></x:xmpmeta>'.encode()
TRACES = [
    LATITUDE.encode(),
    LONGITUDE.encode(),
    *(struct.pack(f"{order}II", SECONDS, 1000) for order in "<>"),
    *(struct.pack(f"{order}d", float(LATITUDE)) for order in "<>"),
]
BOX = [16, 8, 48, 32]
SUFFIXES = {"JPEG": "jpg", "PNG": "png", "WEBP": "webp", "TIFF": "tif", "HEIF": "heic", "AVIF": "avif"}


def scene():
    """A grey picture of 96 by 64 pixels, with magenta and green stripes in BOX."""
    values = np.full((64, 96, 3), 160, np.uint8)
    values[8:32, 16:48] = (255, 0, 255)
    values[12:16, 16:48] = values[24:28, 16:48] = (0, 255, 0)
    return values


def has_pattern(picture):
    """Only the stripes have any colour."""
    return np.ptp(np.asarray(picture.convert("RGB"), int), axis=2).max() > 60


def saved(picture, kind, **options):
    picture.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def exif_with_position(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif[ExifTags.Base.GPSInfo] = {
        1: "N",
        2: (52.0, 31.0, SECONDS / 1000),
        ExifTags.GPS.GPSMapDatum: LONGITUDE,
    }
    return exif.tobytes()


def with_thumbnail(exif, thumbnail):
    """Append a second directory to Pillow's big-endian EXIF, and point the first at it."""
    tiff = bytearray(exif.removeprefix(b"Exif\0\0"))
    struct.pack_into(">I", tiff, 10 + 12 * struct.unpack_from(">H", tiff, 8)[0], len(tiff))
    entries = struct.pack(">HHIIHHII", 513, 4, 1, len(tiff) + 30, 514, 4, 1, len(thumbnail))
    return b"Exif\0\0" + bytes(tiff) + struct.pack(">H", 2) + entries + bytes(4) + thumbnail


def photo(kind):
    """The scene, stored on its side, with a position in EXIF and XMP and a thumbnail."""
    stored = Image.fromarray(scene()).transpose(Image.Transpose.ROTATE_90)
    exif = exif_with_position(6)
    options = {"exif": exif, "xmp": XMP, "quality": 95}
    if kind in ("JPEG", "PNG", "WEBP"):
        options["exif"] = with_thumbnail(exif, saved(stored, "JPEG"))
    elif kind == "HEIF":
        options["thumbnails"] = [48]
    elif kind == "MPO":
        options |= {"save_all": True, "append_images": [stored]}
    elif kind == "TIFF":
        options = {"exif": exif}
    return saved(stored, kind, **options)


def deep_png():
    plain = imagecodecs.png_encode(scene().astype(np.uint16) * 257)
    chunk = b"iTXtXML:com.adobe.xmp\0\0\0\0\0" + XMP
    return (
        plain[:33]
        + struct.pack(">I", len(chunk) - 4)
        + chunk
        + struct.pack(">I", zlib.crc32(chunk))
        + plain[33:]
    )


def geotiff():
    """Four bands of 16 bits, stored on its side, with a smaller copy on a second page."""
    stored = np.rot90(np.dstack([scene(), scene()[..., 1]]).astype(np.uint16) * 257)
    tie_point = (33922, "d", 6, (0, 0, 0, float(LONGITUDE), float(LATITUDE), 0))
    options = {"photometric": "rgb", "extrasamples": [0], "metadata": None, "compression": "lzw"}
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        writer.write(stored, extratags=[(274, "H", 1, 6), tie_point, (700, "B", len(XMP), XMP)], **options)
        writer.write(stored[::2, ::2], subfiletype=1, extratags=[tie_point], **options)
    return file.getvalue()


def all_kinds():
    files = {f"{kind.lower()}.{suffix}": photo(kind) for kind, suffix in SUFFIXES.items()}
    return files | {"pair.jpg": photo("MPO"), "deep.png": deep_png(), "geo.tif": geotiff()}
