"""Tells a file's format from its content, and reads it."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import PurePosixPath
from typing import NamedTuple

from datasets.formats import (
    coco,
    conversations,
    cvat,
    descriptions,
    doccano,
    dota,
    fiftyone,
    flickr,
    json_records,
    karpathy,
    label_studio,
    labelme,
    paligemma,
    parquet,
    sidecars,
    tables,
    voc,
    webdataset,
    yolo,
)
from datasets.formats.columns import header_key, known_roles
from datasets.formats.json_items import json_items
from datasets.formats.matching import parse_name
from datasets.formats.records import Entry, Head, ReadContext, Reader, ReadError
from datasets.formats.sources import READ_ERRORS, over_limit
from datasets.formats.text import decode_head
from datasets.formats.values import as_text, has_image_suffix, split_of_file
from moco_common.images import IMAGE_SUFFIX_PATTERN

HEAD_BYTES = 65536
_NAMES_AN_IMAGE = re.compile(rf"\w({IMAGE_SUFFIX_PATTERN})\b", re.IGNORECASE)
_SENTENCE = re.compile(r"(\d+ )?[^\W\d_]\S* \S+ \S|[\u3040-\u9fff]{4}")
TEXT_SUFFIXES = (".txt", ".caption", ".captions")


class Format(NamedTuple):
    title: str
    read: Reader
    per_image: bool = False  # one such file belongs to one image
    matches: Callable[[Head], bool] | None = None  # tried before the general rules


FORMATS = {
    "coco": Format("COCO", coco.read_coco),
    "coco-results": Format("COCO results", coco.read_coco_results),
    "karpathy": Format("Karpathy JSON", karpathy.read_karpathy),
    "flickr8k": Format("Flickr8k tokens", flickr.read_tokens),
    "flickr30k": Format("Flickr30k", flickr.read_pipes),
    "lines": Format("A name and a caption on each line", flickr.read_named_lines),
    "split-list": Format("Split list", flickr.read_split_list),
    "csv": Format("Table", tables.read_delimited),
    "xlsx": Format("Excel table", tables.read_workbook),
    "jsonl": Format("JSON Lines", json_records.read_json_lines),
    "json": Format("JSON records", json_records.read_json_records),
    "label-studio": Format("Label Studio", label_studio.read_label_studio),
    "sidecars": Format("A file beside each image", sidecars.read_sidecar, per_image=True),
    "voc": Format("Pascal VOC", voc.read_voc, per_image=True),
    "dota": Format("DOTA", dota.read, per_image=True, matches=dota.matches),
    "yolo": Format("YOLO", yolo.read_yolo, per_image=True, matches=yolo.matches_named),
    "parquet": Format("Parquet table", parquet.read, matches=parquet.matches),
    "conversations": Format("Conversations", conversations.read, matches=conversations.matches),
    "cvat": Format("CVAT", cvat.read, matches=cvat.matches),
    "doccano": Format("doccano", doccano.read, matches=doccano.matches),
    "fiftyone": Format("FiftyOne", fiftyone.read, matches=fiftyone.matches),
    "labelme": Format("LabelMe", labelme.read, per_image=True, matches=labelme.matches),
    "paligemma": Format("PaliGemma", paligemma.read, matches=paligemma.matches),
    "xmp": Format("XMP beside each image", descriptions.read_xmp, True, descriptions.matches_xmp),
    "takeout": Format("Google Takeout", descriptions.read_takeout, True, descriptions.matches_takeout),
    "cls": Format("A class beside each image", webdataset.read_class, True, webdataset.matches_class),
}


def detect_format(context: ReadContext, head: bytes) -> str | None:
    """Return the file's key in FORMATS, judged from its first bytes, or None if it is unknown."""
    path = context.file.path.lower()
    if head.startswith(b"PK\x03\x04") and (b"xl/" in head or path.endswith((".xlsx", ".xlsm"))):
        return "xlsx"
    text = decode_head(head)
    lines = [line.strip() for line in text.splitlines() if line.strip()][:40]
    start = Head(path, head, text, [line[:2000] for line in lines])
    if name := next(
        (name for name, format_ in FORMATS.items() if format_.matches and format_.matches(start)), None
    ):
        return name
    if path.endswith(TEXT_SUFFIXES):
        if lines and yolo.BOX_LINE.match(lines[0]):
            return "yolo"
        if not lines and (context.class_names or "labels" in path.split("/")):
            return "yolo"  # an image with nothing in it
        # train.txt can be a list of images, even beside a photo called train.jpg.
        if has_matching_image(context) and not (
            len(lines) > 1 and all(_NAMES_AN_IMAGE.search(line) for line in lines[1:])
        ):
            return "sidecars"
    if not lines or text.count("\0") > 3:
        return None
    if re.match(r'\{\s*["}\']|\[\s*[\[{"\]]', text) or path.endswith((".json", ".jsonl", ".ndjson")):
        return _json_format(context, lines)
    if text.startswith("<"):
        return "voc" if re.search(r"<(\w+:)?annotation[\s>]", text) else None
    return _text_format(path, lines)


def has_matching_image(context: ReadContext) -> bool:
    """Return whether an image has this file's name, apart from the extension."""
    return parse_name(PurePosixPath(context.file.path).stem).stem in context.image_stems


def _text_format(path: str, lines: list[str]) -> str | None:
    if flickr.PIPE_HEADER.match(lines[0]):
        return "flickr30k"
    tokens = [found for line in lines if (found := flickr.TOKEN_LINE.match(line))]
    if sum(has_image_suffix(found[1]) for found in tokens) > len(lines) / 3:
        # A spreadsheet that saves the file doubles its quotes, and may add columns.
        return "csv" if any(re.search(r'\t".*""|\t.*\t', line) for line in lines) else "flickr8k"
    # Lists of classes or boxes have numbers after the name, and tables a separator.
    named = [found for line in lines if (found := flickr.NAMED_LINE.match(line))]
    if sum(bool(_SENTENCE.match(found[2])) and "\t" not in found[2] for found in named) > len(lines) / 2:
        return "lines"
    if path.endswith(".txt") and not any(re.search(r"[,;\t|]", line) for line in lines):
        bare_names = split_of_file(path) and not any(" " in line for line in lines)
        if bare_names or all(map(has_image_suffix, lines[:-1] or lines)):
            return "split-list"
    if path.endswith((".csv", ".tsv", ".tab")):
        return "csv"
    return "csv" if not path.endswith((".md", ".py", ".rst")) and _is_table(lines) else None


def _is_table(lines: list[str]) -> bool:
    rows = tables.split_lines(lines, tables.detect_delimiter(lines))
    has_header = any(len(roles := known_roles(row)) > 1 and {"image", "id"} & set(roles) for row in rows)
    return has_header or sum(any(map(has_image_suffix, row)) for row in rows) > len(lines) / 2


def _json_format(context: ReadContext, lines: list[str]) -> str:
    whole_records = sum(line.startswith("{") and line.rstrip(",").endswith("}") for line in lines[:3])
    if lines[0].startswith("{") and lines[0].rstrip(",").endswith("}") and whole_records > 1:
        return "jsonl"
    if context.file.path.lower().endswith((".jsonl", ".ndjson")) and not lines[0].startswith("["):
        return "jsonl"
    top_keys = []
    # If it cannot be parsed, the reader will say where.
    with suppress(ReadError, UnicodeError), closing(json_items(context)) as items:
        for key, value, _, listed in islice(items, 5000):
            section = (key or "").strip().lower()
            top_keys.append(section)
            if not (listed and isinstance(value, dict)):
                continue
            keys = set(map(header_key, value))
            if keys >= {"sentences"} and keys & {"filename", "imgid"} and section in ("images", ""):
                return "karpathy"
            if key is None:
                if "data" in keys and isinstance(value.get("data"), dict):
                    return "label-studio"
                is_result = {"imageid", "caption"} <= keys <= {"imageid", "caption", "id", "score"}
                if is_result and has_image_suffix(as_text(value.get("image_id"))):
                    context.report_once(
                        "Its ids are file names, so it was taken for captions. If it is a model's results, "
                        "import it with --format coco-results."
                    )
                    return "json"
                return "coco-results" if is_result else "json"
            roles = known_roles(list(value))
            if section == "categories" or (section == "annotations" and "image" not in roles):
                return "coco"
            if section == "images" and keys & {"id", "imageid"} and "caption" not in roles:
                return "coco"
            if "image" in roles and section != "licenses":
                return "json"
    top_roles = set(known_roles(top_keys))
    one_record = len(lines) == 1 and {"image", "caption"} <= top_roles and "images" not in top_keys
    if "caption" in top_roles and has_matching_image(context) and ("url" in top_keys or not one_record):
        return "sidecars"
    return "jsonl" if one_record else "json"


def read_entries(context: ReadContext, format_name: str) -> list[Entry]:
    """Read the file and return one entry for each image. If it is damaged, report that and return none."""
    if context.file.size > context.limits.annotation_bytes and not context.image_names:
        context.report(None, f"The file has {over_limit(context.file.size, context.limits.annotation_bytes)}")
        return []
    try:
        entries = _merged(FORMATS[format_name].read(context))
    except ReadError as error:
        context.report(error.line, str(error))
    except UnicodeError as error:
        context.report(None, f"The text cannot be decoded ({error}). Save the file again as UTF-8.")
    except READ_ERRORS as error:
        context.report(None, f"The file cannot be read: {error}.")
    else:
        if not entries and not context.problems:
            context.report(None, "The file names no images.")
        if context.encoding_warning:
            context.report(None, context.encoding_warning)
        return entries
    return []


def _merged(entries: Iterator[Entry]) -> list[Entry]:
    merged: dict[tuple[str, ...], Entry] = {}
    for entry in entries:
        first = merged.setdefault((entry.name, entry.id, entry.folder, entry.split), entry)
        if first is not entry:
            first.captions += entry.captions
            first.suggestions += entry.suggestions
            first.labels += entry.labels
            first.metadata = first.metadata or entry.metadata
            first.size = first.size or entry.size
    return list(merged.values())


def is_class_list(path: str) -> bool:
    name = PurePosixPath(path).name.lower()
    return bool(re.fullmatch(r"(classes|labels|_darknet)[\w.-]*\.(txt|labels)|.*\.(names|ya?ml)", name))
