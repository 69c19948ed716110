"""COCO captions, instances and results."""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from datasets.formats import values
from datasets.formats.json_items import Item, json_items
from datasets.formats.markup import without_markup
from datasets.formats.records import Box, Category, Entry, ExportedImage, ReadContext, ReadError, Texts
from datasets.formats.values import as_text, excerpt, identifier

_CARRIED = ("license", "coco_url", "flickr_url", "date_captured")
_USUAL_KEYS = {"id", "image_id", "caption", "file_name", "width", "height", *_CARRIED}
# pycocoevalcap hands captions to Java one on a line, and removes only \n first.
_LINE_BREAK = re.compile("[\r\x0b\x0c\x85\u2028\u2029]")
# ASCII, as pycocotools reads in the locale's encoding.
_encode = json.JSONEncoder(separators=(",", ":")).encode


def read_coco(context: ReadContext) -> Iterator[Entry]:
    """Read a COCO captions or instances file. Its sections may come in any order."""
    found = _Sections(context)
    handlers = {
        "images": found.image,
        "annotations": found.annotation,
        "categories": found.category,
        "licenses": found.licence,
    }
    for key, value, line, listed in json_items(context):
        section = (key or "").strip().lower()
        if section in handlers and listed and isinstance(value, dict):
            try:
                handlers[section](_lower_keys(value), line)
            except ReadError as error:
                context.report(line, str(error))
        elif section in ("images", "annotations"):
            context.report(line, f"“{section}” should list objects, not {excerpt(value)}.")
    return found.entries()


class _Sections:
    def __init__(self, context: ReadContext) -> None:
        self.context = context
        self.images: dict[str, Entry] = {}
        self.shared_ids: set[str] = set()
        self.captions: dict[str, str] = defaultdict(str)  # packed
        self.boxes: dict[str, list[Box]] = defaultdict(list)
        self.first_lines: dict[str, int] = {}
        self.doubtful: list[tuple[str, Item]] = []  # reported at the end, when the image's name is known
        self.categories: dict[str, str] = {}
        self.licences: dict[str, dict[str, Any]] = {}

    def image(self, record: dict[str, Any], line: int) -> None:
        name = as_text(record.get("file_name") or record.get("filename") or record.get("coco_url"))
        image_id = identifier(record.get("id", record.get("image_id")))
        if not image_id:
            raise ReadError(f"The image {excerpt(name or record)} has no “id”.")
        if (earlier := self.images.get(image_id)) and earlier.name != name:
            self.shared_ids.add(image_id)
            raise ReadError(
                f"{earlier.name} and {name} both have the id {image_id}, so its annotations were left out."
            )
        carried = {key: text for key in _CARRIED if key in record and (text := as_text(record[key]))}
        split = values.read_split(self.context, record.get("split"), line)
        metadata = values.metadata_json(self.context, values.fields_in(record.get("metadata")), carried)
        size = values.stated_size(record.get("width"), record.get("height"))
        self.images[image_id] = Entry(name, line, image_id, split=split, metadata=metadata, size=size)
        if isinstance(classes := record.get("category_ids"), list):  # our export's classes with no box
            self.first_lines.setdefault(image_id, line)
            self.boxes[image_id] += [Box(identifier(category)) for category in classes]

    def annotation(self, record: dict[str, Any], line: int) -> None:
        image_id = identifier(record.get("image_id"))
        if not image_id:
            raise ReadError(f"The annotation {excerpt(record)} has no “image_id”.")
        self.first_lines.setdefault(image_id, line)
        if record.get("is_rejected") is True or record.get("is_precanned") is True:  # VizWiz
            raise ReadError(
                f"{excerpt(record.get('caption'))} is marked as rejected or precanned, and was left out."
            )
        is_caption = "caption" in record
        if isinstance(attributes := record.get("attributes"), dict) and as_text(attributes.get("caption")):
            record.setdefault("caption", attributes["caption"])  # CVAT
        if "caption" in record:
            caption_id = identifier(record.get("id"))
            text, fault = values.validate_caption(record["caption"], self.context.limits)
            if fault:
                self.doubtful.append((image_id, Item(caption_id, record["caption"], line, listed=True)))
            elif without_markup(text) != text:
                kept = values.caption(self.context, text, image=f"image {image_id}", line=line, id=caption_id)
                self.captions[image_id] += Texts.of(kept).packed
            else:
                self.captions[image_id] += Texts.pack(text, caption_id)
        # Datumaro gives every caption the category 0.
        if "category_id" in record and (record.get("bbox") or record["category_id"] or not is_caption):
            category = sys.intern(identifier(record["category_id"]))
            corners = record.get("bbox")
            if corners and isinstance(corners, list):
                box = values.box(category, corners, sized=True)
                if isinstance(attributes, dict):
                    box = values.turned_box(box, attributes.get("rotation"))  # CVAT
                self.boxes[image_id].append(box._replace(is_crowd=record.get("iscrowd") in (1, "1")))
            else:
                self.boxes[image_id].append(Box(category))
        elif "caption" not in record:
            raise ReadError(f"The annotation {excerpt(record)} has no “caption” and no “category_id”.")

    def category(self, record: dict[str, Any], line: int) -> None:
        self.categories[identifier(record.get("id"))] = as_text(record.get("name"))
        number = identifier(record.get("id"))
        if re.fullmatch("[0-9]{1,9}", number) and (name := as_text(record.get("name"))):
            self.context.categories.append(Category(int(number), name, as_text(record.get("supercategory"))))

    def licence(self, record: dict[str, Any], line: int) -> None:
        licence_id = identifier(record.get("id"))
        self.licences[licence_id] = {"id": licence_id, **{k: as_text(record.get(k)) for k in ("name", "url")}}

    def entries(self) -> Iterator[Entry]:
        report = self.context.report
        for image_id, item in self.doubtful:
            name = self.images[image_id].name if image_id in self.images else f"image {image_id}"
            values.caption(self.context, item.value, image=name, line=item.line, id=item.key or "")
        listed_images = bool(self.images)
        lists_objects = bool(self.boxes)  # A list of test images has categories too, and no annotations.
        if not lists_objects:
            self.context.categories.clear()
        for image_id, line in self.first_lines.items():
            if not listed_images:
                self.images[image_id] = Entry("", line, image_id)
            elif image_id not in self.images:
                report(line, f"Annotations name the image id {image_id}, which “images” does not list.")
        for image_id, entry in self.images.items():
            if image_id in self.shared_ids:
                continue
            entry.captions = Texts(self.captions.pop(image_id, ""))
            entry.is_background = lists_objects and image_id not in self.first_lines
            entry.labels = tuple(self._named(self.boxes.pop(image_id, ()), entry))
            if entry.metadata and "license" in (metadata := json.loads(entry.metadata)):
                unlisted = {"id": metadata["license"], "name": "", "url": ""}
                entry.metadata = _encode(
                    metadata | {"license": self.licences.get(metadata["license"], unlisted)}
                )
            yield entry

    def _named(self, boxes: Iterable[Box], entry: Entry) -> Iterator[Box]:
        for box in boxes:
            if name := self.categories.get(box.name):
                yield box._replace(name=name)
            else:
                message = (
                    f"A box on {entry.name} has the category {box.name}, which “categories” does not name."
                )
                self.context.report(self.first_lines[entry.id], message)


def read_coco_results(context: ReadContext) -> Iterator[Entry]:
    for item in json_items(context):
        record = _lower_keys(item.value) if isinstance(item.value, dict) else {}
        if image_id := identifier(record.get("image_id")):
            texts = values.caption(context, record.get("caption"), image=f"image {image_id}", line=item.line)
            name = image_id if values.has_image_suffix(image_id) else ""
            yield Entry(
                name, item.line, "" if name else image_id, suggestions=tuple(text.text for text in texts)
            )
        else:
            context.report(item.line, f"The result {excerpt(item.value)} has no “image_id”.")


def _lower_keys(record: dict[str, Any]) -> dict[str, Any]:
    if record.keys() <= _USUAL_KEYS:
        return record
    return {key.strip().lower(): value for key, value in record.items()}


def image_json(image: ExportedImage, licence_id: int | None, category_ids: Mapping[str, int]) -> str:
    """Return the image's record. It lists the classes with no box, on which COCOeval would fail."""
    record = {"id": image.id, "file_name": image.name, "width": image.width, "height": image.height}
    record |= {key: image.metadata[key] for key in _CARRIED if key in image.metadata}
    if licence_id is not None:
        record["license"] = licence_id
    if image.fields:
        record["metadata"] = image.fields
    if classes := [category_ids[box.name] for box in image.labels if not box.corners]:
        record["category_ids"] = classes
    return _encode(record)


def captions_json(image: ExportedImage) -> str:
    return ",\n".join(
        f'{{"id":{pk},"image_id":{image.id},"caption":{_encode(_LINE_BREAK.sub(" ", text))},'
        f'"origin":"{origin}","annotator":{annotator}}}'
        for pk, text, origin, annotator in image.captions
    )


def instances_json(image: ExportedImage, category_ids: Mapping[str, int], ids: Iterator[int]) -> str:
    """Return the image's boxes as annotations."""
    records = []
    for box in image.labels:
        if not box.corners:
            continue
        left, top, right, bottom = box.corners
        width = round(right - left, 6)
        height = round(bottom - top, 6)
        record = {
            "id": next(ids),
            "image_id": image.id,
            "category_id": category_ids[box.name],
            "bbox": [left, top, width, height],
            "area": round(width * height, 6),
            "iscrowd": int(box.is_crowd),
        }
        records.append(_encode(record))
    return ",\n".join(records)


def category_record(category: Category) -> dict[str, Any]:
    record = {"id": category.id, "name": category.name}
    return record | {"supercategory": category.supercategory} if category.supercategory else record


def coco_file(
    sections: Mapping[str, Any], images: Iterable[str], annotations: Iterable[str]
) -> Iterator[str]:
    """Yield the pieces of a COCO file, given its small sections, and its two lists as JSON text."""
    yield "{" + "".join(f'"{name}":{_encode(value)},\n' for name, value in sections.items()) + '"images":[\n'
    yield from images
    yield '\n],\n"annotations":[\n'
    yield from annotations
    yield "\n]}\n"


def results_file(results: Iterable[tuple[int, str]]) -> bytes:
    lines = (
        _encode({"image_id": image_id, "caption": _LINE_BREAK.sub(" ", text)}) for image_id, text in results
    )
    return ("[\n" + ",\n".join(lines) + "\n]\n").encode()
