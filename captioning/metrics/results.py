"""COCO results files, and matching them to references without losing an image in silence."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from moco_common.errors import MocoError
from moco_common.text import detect_encoding, first_few

_IDS_SHOWN = 10
_NOT_SPACE = re.compile(r"\S")


@dataclass(frozen=True)
class Alignment:
    """Candidates beside their references, and the ids that did not pair up one to one."""

    image_ids: list[str]
    candidates: list[str]
    references: list[list[str]]
    missing: list[str]
    extra: list[str]
    repeated: list[str]
    empty: list[str]

    @property
    def warnings(self) -> list[str]:
        cases = [
            (self.missing, "Images with references but no result, left out of the scores"),
            (self.extra, "Results for images with no references, left out of the scores"),
            (self.repeated, "Images with more than one result, of which the first was scored"),
            (self.empty, "Images with an empty caption, which scores zero"),
        ]
        return [f"{what}: {len(ids):,} ({_some(ids)})." for ids, what in cases if ids]


def read_results(content: bytes, *, name: str = "The results file") -> list[tuple[str, str]]:
    """(image id, caption) pairs in the file's order. Ids become text, so 7 and "7" are one image."""
    document = _parse(content, name)
    entries = document.get("annotations") if isinstance(document, dict) else document
    if not isinstance(entries, list) or not entries:
        raise MocoError(f'{name} should be a list of {{"image_id": …, "caption": …}} entries.')
    pairs = []
    for number, entry in enumerate(entries, start=1):
        if not isinstance(entry, dict) or not isinstance(entry.get("image_id"), int | float | str):
            raise MocoError(f"{name}: entry {number:,} has no “image_id”.")
        if not isinstance(entry.get("caption", 0), str | None):
            raise MocoError(f"{name}: entry {number:,} has no “caption” text.")
        pairs.append((_id_text(entry["image_id"]), entry["caption"] or ""))
    return pairs


def read_references(content: bytes, *, name: str = "The references file") -> dict[str, list[str]]:
    """Captions by image id, from a COCO captions file. A blank caption is no reference."""
    references: dict[str, list[str]] = {}
    for image_id, caption in read_results(content, name=name):
        if caption.strip():
            references.setdefault(image_id, []).append(caption)
    return references


def align_results(results: Iterable[tuple[str, str]], references: Mapping[str, Sequence[str]]) -> Alignment:
    """Keep the images that have both a result and references, as pycocoevalcap's own example does."""
    known = {_id_text(image_id): list(captions) for image_id, captions in references.items() if captions}
    first: dict[str, str] = {}
    repeated = []
    for image_id, caption in results:
        if (image_id := _id_text(image_id)) in first:
            repeated.append(image_id)
        first.setdefault(image_id, caption)
    scored = [image_id for image_id in known if image_id in first]
    if not scored:
        raise MocoError(
            f"No result is for an image that has references. The results have ids {_some(list(first))}; "
            f"the references have {_some(list(known))}."
        )
    return Alignment(
        image_ids=scored,
        candidates=[first[image_id] for image_id in scored],
        references=[known[image_id] for image_id in scored],
        missing=[image_id for image_id in known if image_id not in first],
        extra=[image_id for image_id in first if image_id not in known],
        repeated=list(dict.fromkeys(repeated)),
        empty=[image_id for image_id in scored if not first[image_id].strip()],
    )


def _parse(content: bytes, name: str) -> Any:
    try:
        return _documents(content.decode(detect_encoding(content, "cp1252") or "utf_8").lstrip("\ufeff"))
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise MocoError(f"{name} is not valid JSON: {error.msg} at {place}.") from error
    except (ValueError, RecursionError) as error:
        raise MocoError(f"{name} is not a JSON text file that can be read.") from error


def _documents(text: str) -> Any:
    """The one value of a JSON file, or a list of those of a JSON Lines file."""
    values: list[Any] = []
    decoder = json.JSONDecoder()
    place = 0
    while start := _NOT_SPACE.search(text, place):
        value, place = decoder.raw_decode(text, start.start())
        values.append(value)
    return values[0] if len(values) == 1 else values


def _id_text(image_id: int | float | str) -> str:
    text = str(image_id).strip()
    whole_number = re.fullmatch(r"0*(\d+)(?:\.0)?", text)
    return whole_number[1] if whole_number else text


def _some(ids: list[str]) -> str:
    return first_few(ids, _IDS_SHOWN) or "none"
