"""The descriptions that photo managers keep: in an image's XMP, IPTC or EXIF, or in a file beside it."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from xml.etree.ElementTree import Element

from defusedxml import ElementTree
from PIL import ExifTags, Image, IptcImagePlugin
from PIL.ImageFile import ImageFile

from datasets.formats import values
from datasets.formats.json_items import json_items
from datasets.formats.language import is_data, word_count
from datasets.formats.records import Entry, Head, ReadContext, Texts
from datasets.formats.text import read_xml
from datasets.formats.values import as_text
from moco_common.images import DECODE_ERRORS, DECODERS, IMAGE_SUFFIX_PATTERN
from moco_common.text import detect_encoding

_XMP_FIELDS = (
    "{http://purl.org/dc/elements/1.1/}description",
    "{http://ns.adobe.com/tiff/1.0/}ImageDescription",
)
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_IPTC_CAPTION = (2, 120)
_PROGRAMS_NOTE = re.compile(
    r"(created|processed|made|generated|edited) (with|by|using)\b|.*\w=\S", re.IGNORECASE
)
# Takeout calls the file of IMG(1).jpg IMG.jpg.supplemental-metadata(1).json, and cuts long names short.
_TAKEOUT_NAME = re.compile(rf"(.+)({IMAGE_SUFFIX_PATTERN})(?:\.[a-z-]*)?(\(\d+\))?\.json", re.IGNORECASE)


def embedded_description(data: bytes) -> str:
    """Return what a person wrote into the image's XMP, or else its IPTC, or else its EXIF, or ""."""
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(io.BytesIO(data), formats=DECODERS) as image,
        ):
            return next((text for text in _descriptions_in(image) if _is_written(text)), "")
    except (*DECODE_ERRORS, LookupError, Image.DecompressionBombError):
        return ""  # Odd metadata is no reason to refuse the picture.


def _descriptions_in(image: ImageFile) -> Iterator[str]:
    xmp = image.info.get("xmp")
    if isinstance(xmp, bytes) and b"escription" in xmp:
        with suppress(ElementTree.ParseError, ValueError):
            yield _in_xmp(ElementTree.fromstring(xmp.strip(b"\0 \r\n")))
    iptc = IptcImagePlugin.getiptcinfo(image) or {}
    if isinstance(caption := iptc.get(_IPTC_CAPTION), bytes):
        yield _decoded(caption)
    yield as_text(image.info.get("Description"))
    if image.format != "PNG" or "exif" in image.info:  # Pillow would decode a whole PNG to look for it.
        text = image.getexif().get(ExifTags.Base.ImageDescription)
        if isinstance(text, str):
            yield _decoded(text.encode("latin-1", errors="replace"))  # Pillow reads any bytes as Latin-1.


def _decoded(data: bytes) -> str:
    data = data.strip(b"\0")
    return as_text(data.decode(detect_encoding(data, "") or "cp1252", errors="replace"))


def _is_written(text: str) -> bool:
    """Cameras and programs fill the field too, with OLYMPUS DIGITAL CAMERA, a path or their settings."""
    if word_count(text) < 2 or is_data(text) or _PROGRAMS_NOTE.match(text):
        return False
    is_name = all(word[0].isupper() or not word[0].isalpha() for word in text.split())
    is_title = word_count(text) > 2 and text.istitle() and "Camera" not in text
    return is_title or not is_name or word_count(text) > 4


def _in_xmp(root: Element) -> str:
    """Return the description in the default language, or else the first."""
    for field in _XMP_FIELDS:
        for element in root.iter():
            if element.tag == field:
                versions = sorted(element.iter(), key=lambda item: item.get(_LANGUAGE) != "x-default")
                texts = [as_text(version.text) for version in versions]
            else:
                texts = [as_text(element.get(field))]
            if any(texts):
                return next(filter(None, texts))
    return ""


def matches_xmp(head: Head) -> bool:
    return head.text.startswith("<") and ("adobe:ns:meta/" in head.text or head.path.endswith(".xmp"))


def read_xmp(context: ReadContext) -> Iterator[Entry]:
    yield _entry(context, PurePosixPath(context.file.path).stem, _in_xmp(read_xml(context)))


def matches_takeout(head: Head) -> bool:
    return head.has_keys("title", "photoTakenTime")


def read_takeout(context: ReadContext) -> Iterator[Entry]:
    """Read Google Takeout's file for one photo. Its places and people are never taken."""
    record = {item.key: item.value for item in json_items(context)}
    if found := _TAKEOUT_NAME.fullmatch(PurePosixPath(context.file.path).name):
        stem, suffix, copy = found.groups("")
        name = stem + copy + suffix
    else:
        name = as_text(record.get("title"))
        cut_name = PurePosixPath(context.file.path).stem
        if values.without_suffix(name).casefold() not in context.image_stems:
            # The image's own name is cut one letter later than this file's.
            stems = (cut_name, name[: len(cut_name) + 1])
            name = next((stem for stem in stems if stem.casefold() in context.image_stems), name)
    yield _entry(context, name, as_text(record.get("description")))


def _entry(context: ReadContext, name: str, text: str) -> Entry:
    """Most photos have no description, and that is no problem."""
    if not text:
        return Entry(name, 1)
    if not (context.is_chosen or _is_written(text)):
        advice = "To take it, import this file alone with --format xmp or --format takeout."
        context.report(
            1, f"Not taken: {values.excerpt(text)}, which reads like a camera’s own note. {advice}"
        )
        return Entry(name, 1)
    return Entry(name, 1, captions=Texts.of(values.caption(context, text, image=name, line=1)))
