"""Pascal VOC: an XML file of boxes for each image."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from datasets.formats import values
from datasets.formats.box_columns import CORNERS
from datasets.formats.records import Box, Entry, ReadContext, ReadError
from datasets.formats.text import read_xml
from datasets.formats.values import as_text, excerpt


def read_voc(context: ReadContext) -> Iterator[Entry]:
    root = read_xml(context)
    labels = []
    for element in root.findall("{*}object"):
        name = as_text(element.findtext("{*}name"))
        corners = element.find("{*}bndbox")
        try:
            if not name:
                raise ReadError("An object has no name.")
            if corners is None:
                labels.append(Box(name))
            else:
                labels.append(values.box(name, [corners.findtext(f"{{*}}{key}") for key in CORNERS]))
        except ReadError as error:
            context.report(None, str(error))
    # Tools pair the files by name. <filename> goes stale when people rename both.
    path = PurePosixPath(context.file.path)
    stated = as_text(root.findtext("{*}filename")).replace("\\", "/")
    name = PurePosixPath(stated).name
    if path.stem.casefold() not in (name.casefold(), values.without_suffix(name).casefold()):
        if stated:
            context.report(
                None, f"Its <filename> is {excerpt(stated)}; it was paired by its own name instead."
            )
        name = path.stem
    folder = "/".join("JPEGImages" if part == "Annotations" else part for part in path.parent.parts)
    size = values.stated_size(root.findtext("{*}size/{*}width"), root.findtext("{*}size/{*}height"))
    is_background = root.find("{*}object") is None
    yield Entry(name, folder=folder, labels=tuple(labels), size=size, is_background=is_background)
