"""A file beside each image: text with a caption on each line, or a JSON object, as img2dataset writes."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from datasets.formats import values
from datasets.formats.columns import header_key, known_roles
from datasets.formats.json_items import json_items
from datasets.formats.records import Entry, ExportedImage, ReadContext, ReadError, Texts
from datasets.formats.text import numbered_lines
from datasets.formats.values import excerpt


def read_sidecar(context: ReadContext) -> Iterator[Entry]:
    name = PurePosixPath(context.file.path).stem
    is_json = context.file.path.lower().endswith(".json")
    lines = list(_in_object(context) if is_json else numbered_lines(context)) or [(1, "")]
    captions = [each for line, text in lines for each in values.caption(context, text, image=name, line=line)]
    yield Entry(name, 1, captions=Texts.of(captions))


def _in_object(context: ReadContext) -> Iterator[tuple[int, object]]:
    items = list(json_items(context))
    keys = list(dict.fromkeys(item.key for item in items))
    wanted = [keys[index] for index in known_roles(keys).get("caption", [])]
    if len({header_key(key).rstrip("0123456789") for key in wanted}) > 1:
        raise ReadError(f"More than one key could be the caption: {', '.join(map(excerpt, wanted))}.")
    for key, value, line, _ in items:
        if key in wanted:
            yield line, values.caption_value(value, default=value) if isinstance(value, dict) else value


def sidecar_text(image: ExportedImage) -> str:
    """Return the image's captions, one on each line. A line break inside a caption becomes a space."""
    return "".join(" ".join(each.text.split("\n")) + "\n" for each in image.captions)
