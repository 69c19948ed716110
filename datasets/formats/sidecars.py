"""A file beside each image: text with a caption on each line, or a JSON object, as img2dataset writes."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from datasets.formats import values
from datasets.formats.columns import header_key, is_remark, known_roles
from datasets.formats.json_items import json_items
from datasets.formats.language import are_settings, is_data
from datasets.formats.records import Entry, ExportedImage, ReadContext, ReadError, Texts
from datasets.formats.text import numbered_lines, open_text
from datasets.formats.values import excerpt

_MARKDOWN = re.compile(r"[-*] |#{1,6} |\*\*\S")


def read_sidecar(context: ReadContext) -> Iterator[Entry]:
    name = PurePosixPath(context.file.path).stem
    is_json = context.file.path.lower().endswith(".json")
    lines = list(_in_object(context) if is_json else _in_text(context)) or [(1, "")]
    captions = [each for line, text in lines for each in values.caption(context, text, image=name, line=line)]
    yield Entry(name, 1, captions=Texts.of(captions))


def _in_text(context: ReadContext) -> list[tuple[int, object]]:
    """Return the lines that are captions. A text with Markdown's lists or headings is one caption."""
    lines, advice = list(numbered_lines(context)), "import with --format sidecars"
    texts = [text for _, text in lines]
    if context.is_chosen:
        return [*lines]
    if are_settings(texts) or sum(map(is_data, texts)) > len(texts) / 2:
        raise ReadError(
            f"{excerpt(texts[0])} does not read as language, or as labels in a known format. "
            f"To take it as a caption all the same, {advice}."
        )
    if any(map(_MARKDOWN.match, texts)) and not all(map(_MARKDOWN.match, texts)):
        context.report(1, f"The text has Markdown, and was taken as one caption. For one a line, {advice}.")
        with open_text(context) as whole:
            return [(1, whole.read())]
    for number, text in lines:
        if is_data(text):
            context.report(number, f"{excerpt(text)} does not read as language. To take it, {advice}.")
    return [(number, text) for number, text in lines if not is_data(text)]


def _in_object(context: ReadContext) -> Iterator[tuple[int, object]]:
    items = list(json_items(context))
    keys = list(dict.fromkeys(item.key for item in items))
    wanted = [keys[index] for index in known_roles(keys).get("caption", [])]
    if wanted and is_remark(wanted[0]) and not context.is_chosen:
        context.report(1, f"{excerpt(wanted[0])} was taken for the caption, on a guess.")
    if len({header_key(key).rstrip("0123456789") for key in wanted}) > 1:
        raise ReadError(f"More than one key could be the caption: {', '.join(map(excerpt, wanted))}.")
    for key, value, line, _ in items:
        if key in wanted:
            yield line, values.caption_value(value, default=value) if isinstance(value, dict) else value


def sidecar_text(image: ExportedImage) -> str:
    """Return the image's captions, one on each line. A line break inside a caption becomes a space."""
    return "".join(" ".join(each.text.split("\n")) + "\n" for each in image.captions)
