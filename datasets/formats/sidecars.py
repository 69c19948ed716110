"""A file beside each image: text with a caption on each line, or a JSON object, as img2dataset writes."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from datasets.formats import values
from datasets.formats.columns import header_key, is_remark, is_request, known_roles
from datasets.formats.json_items import json_items
from datasets.formats.language import (
    answers_with_caption,
    field_lines,
    field_name,
    is_data,
    is_question,
    is_sentence,
)
from datasets.formats.markup import without_markup
from datasets.formats.records import Entry, ExportedImage, ReadContext, ReadError, Texts
from datasets.formats.text import numbered_lines, open_text
from datasets.formats.values import as_text, excerpt

_MARKDOWN = re.compile(r"[-*] |#{1,6} |\*\*\S")
_JSON_START = re.compile(r"""[{\[]\s*($|["'{\[])|```""")
_ADVICE = "import with --format sidecars"


def read_sidecar(context: ReadContext) -> Iterator[Entry]:
    name = PurePosixPath(context.file.path).stem
    is_json = context.file.path.lower().endswith(".json")
    lines = list(_in_object(context) if is_json else _in_text(context)) or [(1, "")]
    captions = [
        caption for line, text in lines for caption in values.caption(context, text, image=name, line=line)
    ]
    yield Entry(name, 1, captions=Texts.of(captions))


def _in_text(context: ReadContext) -> list[tuple[int, object]]:
    """Return the lines that are captions. A text with Markdown's lists or headings is one caption."""
    lines = list(numbered_lines(context))
    texts = [text for _, text in lines]
    if context.is_chosen:
        return [*lines]
    if texts and _JSON_START.match(texts[0]):
        try:
            found = list(_in_object(context))
        except ReadError as error:
            raise ReadError(
                f"The text starts as JSON does. {error} To take its lines, {_ADVICE}.", error.line
            ) from None
        if not found:
            raise _no_caption(" ".join(texts))
        return found
    if any(map(_MARKDOWN.match, texts)) and not all(map(_MARKDOWN.match, texts)):
        context.report(1, f"The text has Markdown, and was taken as one caption. For one a line, {_ADVICE}.")
        with open_text(context) as whole:
            return [(1, whole.read())]
    others = _other_lines(texts)
    if texts and (others.issuperset(texts) or sum(map(is_data, texts)) > max(2, len(texts) / 2)):
        raise _no_caption(texts[0])
    for number, text in lines:
        if text in others:
            context.report(number, f"{excerpt(text)} does not read as a description. To take it, {_ADVICE}.")
        else:
            values.report_tags(context, text, number)
    return [(number, text) for number, text in lines if text not in others]


def _other_lines(texts: list[str]) -> set[str]:
    """Return the lines that are data, named values, questions or their answers."""
    others = field_lines(texts)
    for text, following in zip(texts, [*texts[1:], ""], strict=False):
        if is_data(without_markup(text) or text) or is_remark(field_name(text)):
            others.add(text)
        if is_question(text):
            others.add(text)
            is_answered = not text.endswith(("?", "？")) or answers_with_caption(text, following)
            if not (is_answered or len(texts) % 2):  # Questions and answers come in pairs.
                others.add(following)
    return others


def _no_caption(text: str) -> ReadError:
    return ReadError(
        f"{excerpt(text)} does not read as a description, or as labels in a known format. "
        f"To take it as a caption all the same, {_ADVICE}."
    )


def _in_object(context: ReadContext) -> Iterator[tuple[int, object]]:
    """Yield the values that are captions: those named so, or else the only ones that are sentences."""
    items = list(json_items(context))
    keys = list(dict.fromkeys(item.key for item in items))
    roles = known_roles(keys)
    wanted = [keys[index] for index in roles.get("caption", [])]
    requests = [as_text(item.value) for item in items if is_request(item.key, [item.value])]
    if not wanted:
        wanted = list(dict.fromkeys(item.key for item in items if is_sentence(as_text(item.value))))
    if wanted and ("caption" not in roles or is_remark(wanted[0])) and not context.is_chosen:
        context.report(1, f"{excerpt(wanted[0] or 'The list')} was taken for the caption, on a guess.")
    if len({header_key(key).rstrip("0123456789") for key in wanted}) > 1:
        raise ReadError(f"More than one key could be the caption: {', '.join(map(excerpt, wanted))}.")
    for key, value, line, _ in items:
        if key not in wanted:
            continue
        is_answer = requests and not (context.is_chosen or "caption" in header_key(key))
        if is_answer and (value in requests or not answers_with_caption(requests[0], as_text(value))):
            raise ReadError(f"The answer to {excerpt(requests[0])} was not taken. To take it, {_ADVICE}.")
        yield line, values.caption_value(value, default=value) if isinstance(value, dict) else value


def sidecar_text(image: ExportedImage) -> str:
    """Return the image's captions, one on each line. A line break inside a caption becomes a space."""
    return "".join(" ".join(caption.text.split("\n")) + "\n" for caption in image.captions)
