"""CVAT for images 1.1: one XML file with each image's tags and shapes."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from datasets.formats import values
from datasets.formats.columns import known_roles
from datasets.formats.language import reads_as_sentences
from datasets.formats.records import Box, Entry, Head, ReadContext, ReadError, Texts, parse_number
from datasets.formats.text import read_xml
from datasets.formats.values import as_text, excerpt

_CAPTION = re.compile(r"(image[ _-]?)?captions?[ _-]?(\d+|en|text)?", re.IGNORECASE)


def matches(head: Head) -> bool:
    return head.text.startswith("<") and bool(re.search(r"<annotations[\s>]", head.text))


def read(context: ReadContext) -> Iterator[Entry]:
    root = read_xml(context)
    if root.find("track") is not None:
        context.report(None, "Tracks were not taken. Export the task as “CVAT for images”.")
    for image in root.findall("image"):
        entry = Entry(as_text(image.get("name")), split=values.parse_split(image.get("subset", "")))
        if not entry.name:
            context.report(None, f"The image with the id {excerpt(image.get('id'))} has no name.")
            continue
        entry.size = values.stated_size(image.get("width"), image.get("height"))
        for shape in image:
            try:
                _add(context, entry, shape)
            except ReadError as error:
                context.report(None, f"{entry.name}: {error}")
        yield entry


def _add(context: ReadContext, entry: Entry, shape: Element) -> None:
    label = as_text(shape.get("label"))
    has_caption = False
    for attribute in shape.findall("attribute"):
        name = attribute.get("name", "")
        text = as_text(attribute.text)
        if _is_caption(shape, name, text):
            entry.captions += Texts.of(values.caption(context, text, image=entry.name, line=None))
            has_caption = True
        elif text:
            context.report_once(f"Not taken: the attribute {excerpt(name)}.")
    if not label:
        raise ReadError(f"A {shape.tag} has no label.")
    if not (has_caption and shape.tag == "tag"):  # Such a tag is there only to carry the caption.
        entry.labels += (_box(label, shape),)


def _is_caption(shape: Element, name: str, text: str) -> bool:
    """Say whether an attribute is a caption, and not a remark on one such as `has_caption` or `quality`."""
    label = as_text(shape.get("label"))
    names_text = "caption" in known_roles([name])
    if _CAPTION.fullmatch(name.strip()):
        return True
    if _CAPTION.fullmatch(label) and (names_text or len(shape.findall("attribute")) == 1):
        return True
    is_likely = "caption" in f"{label} {name}".lower() or (shape.tag == "tag" and names_text)
    return is_likely and reads_as_sentences([text])


def _box(label: str, shape: Element) -> Box:
    if shape.tag == "tag":
        return Box(label)
    if "points" in shape.attrib:
        return values.box_around(label, [point.split(",") for point in shape.get("points", "").split(";")])
    if shape.tag == "mask":
        return values.box(label, [shape.get(key) for key in ("left", "top", "width", "height")], sized=True)
    if shape.tag == "ellipse":
        x, y, across, down = (parse_number(shape.get(key)) or 0 for key in ("cx", "cy", "rx", "ry"))
        box = values.box(label, [x - across, y - down, x + across, y + down])
    elif shape.tag == "box":
        box = values.box(label, [shape.get(key) for key in ("xtl", "ytl", "xbr", "ybr")])
    else:
        raise ReadError(f"The {shape.tag} {excerpt(label)} was not taken.")
    return values.turned_box(box, shape.get("rotation"))
