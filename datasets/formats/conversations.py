"""LLaVA and ShareGPT conversations. The answer to a request for a description is the caption."""

import json
from collections.abc import Iterator
from typing import Any

from datasets.formats import values
from datasets.formats.columns import as_list
from datasets.formats.json_records import json_objects
from datasets.formats.language import answers_with_caption
from datasets.formats.records import Entry, ExportedImage, Head, ReadContext, ReadError, Texts
from datasets.formats.values import as_text, excerpt

REQUEST = "<image>\nDescribe this image."
_TURNS = ("conversations", "conversation", "messages")
_IMAGES = ("image", "images", "image_path", "img", "file_name", "video", "videos")
_ASKERS = ("human", "user")
_ANSWERERS = ("gpt", "assistant", "model", "bot")


def matches(head: Head) -> bool:
    return head.has_keys("|".join(_TURNS), "from|role")


def read(context: ReadContext) -> Iterator[Entry]:
    for record, line in json_objects(context, _TURNS):
        try:
            yield _entry(context, record, line)
        except ReadError as error:
            context.report(line, str(error))


def _entry(context: ReadContext, record: dict[str, Any], line: int) -> Entry:
    turns = [turn for key in _TURNS for turn in as_list(record.get(key)) if isinstance(turn, dict)]
    parts = [part for turn in turns for part in _content(turn) if isinstance(part, dict)]
    places = [place for holder in (record, *parts) for key in _IMAGES for place in as_list(holder.get(key))]
    names = list(
        dict.fromkeys(
            filter(
                None, (as_text(place.get("path") if isinstance(place, dict) else place) for place in places)
            )
        )
    )
    if len(names) != 1:
        raise ReadError(f"The conversation names {len(names)} images, not one, so it was left out.")
    entry = Entry(names[0], line, split=values.read_split(context, record.get("split"), line))
    entry.metadata = values.metadata_json(context, values.fields_in(record.get("metadata")))
    questions, answers = (
        [_text(turn) for turn in turns if _speaker(turn) in who] for who in (_ASKERS, _ANSWERERS)
    )
    if not answers:
        raise ReadError(f"The conversation about {entry.name} has no answer.")
    if questions and answers[0] and not (context.is_chosen or answers_with_caption(questions[0], answers[0])):
        advice = "Import with --format conversations to take it as a caption all the same."
        context.report(line, f"The answer to {excerpt(questions[0])} was not taken. {advice}")
    else:
        entry.captions = Texts.of(values.caption(context, answers[0], image=entry.name, line=line))
        values.report_tags(context, answers[0], line)
    if len(answers) > 1:
        context.report(line, f"The later turns of the conversation about {entry.name} were not taken.")
    return entry


def _speaker(turn: dict[str, Any]) -> str:
    return as_text(turn.get("from", turn.get("role"))).lower()


def _content(turn: dict[str, Any]) -> list[Any]:
    return as_list(turn.get("value", turn.get("content")))


def _text(turn: dict[str, Any]) -> str:
    text = " ".join(as_text(part.get("text") if isinstance(part, dict) else part) for part in _content(turn))
    return (text.replace("<image>", "") if _speaker(turn) in _ASKERS else text).strip()


def conversations_json(image: ExportedImage) -> str:
    """Return a LLaVA record for each of the image's captions."""
    return ",\n".join(
        json.dumps(
            {
                "id": str(caption.id),
                "image": image.name,
                "conversations": [
                    {"from": "human", "value": REQUEST},
                    {"from": "gpt", "value": caption.text},
                ],
                "origin": caption.origin,
                "annotator": caption.annotator,
                **({"metadata": image.fields} if image.fields else {}),
            }
        )
        for caption in image.captions
    )
