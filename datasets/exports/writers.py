"""The files of each export format."""

import itertools
import json
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from functools import partial
from typing import IO, Any, NamedTuple

from django.conf import settings

from datasets.exports.contents import Contents
from datasets.formats import coco, conversations, json_records, karpathy, parquet, sidecars, tables, yolo
from datasets.formats.records import ExportedImage
from datasets.formats.values import without_suffix
from datasets.models import Suggestion
from datasets.snapshots.services import read_snapshot
from moco_common.errors import MocoError

Files = Iterator[tuple[str, Iterable[str | bytes]]]  # each file's name and the pieces of its content


class Layout(NamedTuple):
    title: str
    hint: str
    files: Callable[[Contents, Iterable[ExportedImage]], Files]
    fields: Mapping[str, str]  # for Croissant: each field's column, JSON path or property of a text file
    loading: str = ""  # Python that loads it, given its `splits`, and `files` by split
    hub_files: str = ""  # a split's files, for Hugging Face
    image_path: str = "{split}/{name}"  # empty if the images are inside the files
    needs_images: bool = False

    @property
    def has_columns(self) -> bool:
        """Say whether other kinds of caption are columns of its tables. Otherwise each has a folder."""
        return bool(self.hub_files)


class _Spools(ExitStack):
    """Temporary files that sort one pass over a snapshot into several lists, outside memory."""

    def __init__(self, separator: str = "") -> None:
        super().__init__()
        self._separator = separator
        self._files: dict[tuple[str, ...], IO[str]] = {}

    def add(self, *key: str, text: str) -> None:
        if key in self._files:
            self._files[key].write(self._separator + text)
        else:
            file = tempfile.TemporaryFile("w+", dir=settings.FILE_UPLOAD_TEMP_DIR, encoding="utf-8")  # noqa: SIM115
            self._files[key] = self.enter_context(file)
            file.write(text)

    def read(self, *key: str) -> Iterator[str]:
        if key not in self._files:
            return
        self._files[key].seek(0)
        while text := self._files[key].read(1 << 20):
            yield text


def _coco(contents: Contents, images: Iterable[ExportedImage]) -> Files:
    kind = "instances" if contents.options.holds_labels else "captions"
    category_ids = {category.name: category.id for category in contents.categories}
    instances = partial(coco.instances_json, category_ids=category_ids, ids=itertools.count(1))
    annotations = instances if kind == "instances" else coco.captions_json
    licences = sorted(contents.licences.values(), key=lambda licence: licence["id"])
    own_licence = None  # for the images that came with none
    if name := contents.details.licence:
        own_licence = max((licence["id"] for licence in licences), default=0) + 1
        licences.append({"id": own_licence, "name": name, "url": name if "://" in name else ""})
    with _Spools(",\n") as spools:
        for image in images:
            licence_id = contents.licence_id(image)
            spools.add(
                image.split,
                "images",
                text=coco.image_json(image, own_licence if licence_id is None else licence_id, category_ids),
            )
            if text := annotations(image):
                spools.add(image.split, "annotations", text=text)
        for split in sorted(contents.counts):
            sections = {"info": _coco_info(contents, split), "licenses": licences, "type": kind}
            if kind == "instances":
                sections["categories"] = list(map(coco.category_record, contents.categories))
            lists = spools.read(split, "images"), spools.read(split, "annotations")
            yield f"annotations/{kind}_{split}.json", coco.coco_file(sections, *lists)


def _coco_info(contents: Contents, split: str) -> dict[str, Any]:
    details = contents.details
    release = contents.release
    credits = {
        "contributor": ", ".join(details.author_names),
        "citation": details.citation,
        "collection_method": details.collection_method,
    }
    return {
        "description": f"{details.name if release else details.slug}, {split} split",
        "version": release.version if release else str(contents.snapshot.number),
        "year": contents.date.year,
        "date_created": contents.date.isoformat(),
        **{key: text for key, text in credits.items() if text},
    }


def _yolo(contents: Contents, images: Iterable[ExportedImage]) -> Files:
    numbers = {category.name: number for number, category in enumerate(contents.categories)}
    yield "data.yaml", [yolo.data_yaml(sorted(contents.counts), numbers)]
    owners: dict[str, str] = {}
    for image in images:
        path = yolo.label_path(f"images/{image.split}/{image.name}")
        if (other := owners.setdefault(path.casefold(), image.name)) != image.name:
            raise MocoError(
                f"YOLO would give {other} and {image.name} one file of labels. Exclude one of them."
            )
        yield path, yolo.label_lines(image, numbers)


def _llava(contents: Contents, images: Iterable[ExportedImage]) -> Files:
    with _Spools(",\n") as spools:
        for image in images:
            spools.add(image.split, text=conversations.conversations_json(image))
        for split in sorted(contents.counts):
            yield f"llava_{split}.json", itertools.chain(["[\n"], spools.read(split), ["\n]\n"])


def _parquet(contents: Contents, images: Iterable[ExportedImage]) -> Files:
    with ExitStack() as stack:
        files = {
            split: stack.enter_context(tempfile.TemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR))
            for split in sorted(contents.counts)
        }
        with ExitStack() as writing:
            writers = {
                split: writing.enter_context(closing(parquet.TableWriter(file, contents.companions)))
                for split, file in files.items()
            }
            for image in images:
                writers[image.split].add(image, contents.image_bytes(image))
        for split, file in files.items():
            file.seek(0)
            yield f"data/{split}.parquet", iter(partial(file.read, 1 << 20), b"")


def _karpathy(contents: Contents, images: Iterable[ExportedImage]) -> Files:
    yield "dataset.json", karpathy.karpathy_file(contents.details.slug, images)


def _imagefolder(contents: Contents, images: Iterable[ExportedImage]) -> Files:
    with _Spools() as spools:
        for image in images:
            spools.add(image.split, text=json.dumps(json_records.image_record(image)) + "\n")
        for split in sorted(contents.counts):
            yield f"{split}/metadata.jsonl", spools.read(split)


def _csv(contents: Contents, images: Iterable[ExportedImage]) -> Files:
    yield "captions.csv", tables.csv_file(images)


def _sidecars(contents: Contents, images: Iterable[ExportedImage]) -> Files:
    stems = Counter(without_suffix(image.name).casefold() for image in contents.images())
    for image in images:
        stem = without_suffix(image.name)
        # a.jpg and a.png cannot share a.txt.
        name = stem if stems[stem.casefold()] == 1 else image.name
        yield f"{image.split}/{name}.txt", [sidecars.sidecar_text(image)]


def _results(contents: Contents, images: Iterable[ExportedImage]) -> Files:
    """Suggestions are not part of a snapshot, so these are the ones stored now."""
    options = contents.options
    snapshot = contents.snapshot
    rows = Suggestion.objects.filter(image__dataset=snapshot.dataset).order_by("-rank")
    first = dict(
        (rows.filter(model=options.model) if options.model else rows).values_list("image_id", "text")
    )
    by_split: dict[str, list[tuple[int, str]]] = {}
    for image in read_snapshot(snapshot, options.splits or None):
        if image.id in first:
            by_split.setdefault(image.split, []).append((contents.image_id(image), first[image.id]))
    if not by_split:
        source = f" from {options.model}" if options.model else ""
        raise MocoError(f"These images have no suggestions{source}. Pre-caption them first.")
    contents.counts = {
        split: Counter(images=len(results), captions=len(results)) for split, results in by_split.items()
    }
    contents.origins = Counter({"model output": sum(map(len, by_split.values()))})
    contents.models = Counter()
    contents.images_left_out = contents.words = 0
    contents.guideline_versions.clear()
    for split, results in sorted(by_split.items()):
        yield f"results/captions_{split}_results.json", [coco.results_file(results).decode()]


def _fields(place: str, names: str) -> dict[str, str]:
    return {name: place + name for name in names.split()}


_TABLE_FIELDS = _fields("", "file_name image_id captions origins")
_TEXT_FIELDS = {"path": "fullpath", "text": "content"}
_LOAD_COCO = (
    "from pycocotools.coco import COCO\n\n"
    'data = {{s: COCO(f"annotations/KIND_{{s}}.json") for s in {splits}}}'
)
_LOAD_HUB = 'from datasets import load_dataset\n\ndata = load_dataset("KIND", data_files={files})'

LAYOUTS = {
    "coco": Layout(
        "COCO captions",
        "For pycocotools and torchvision",
        _coco,
        _fields("$.annotations[*].", "image_id caption origin annotator"),
        _LOAD_COCO.replace("KIND", "captions"),
    ),
    "karpathy": Layout(
        "Karpathy JSON",
        "One dataset.json with splits and tokens",
        _karpathy,
        {"caption": "$.images[*].sentences[*].raw", "image_id": "$.images[*].sentences[*].imgid"},
    ),
    "imagefolder": Layout(
        "Hugging Face imagefolder",
        "Always with its images",
        _imagefolder,
        _TABLE_FIELDS,
        _LOAD_HUB.replace("KIND", "imagefolder"),
        "{}/**",
        needs_images=True,
    ),
    "parquet": Layout(
        "Parquet",
        "For Hugging Face, with the images inside",
        _parquet,
        _TABLE_FIELDS,
        _LOAD_HUB.replace("KIND", "parquet"),
        "data/{}.parquet",
        image_path="",
        needs_images=True,
    ),
    "llava": Layout(
        "LLaVA conversations",
        "To tune a vision-language model",
        _llava,
        {"image": "$[*].image", "caption": "$[*].conversations[1].value", "origin": "$[*].origin"},
    ),
    "csv": Layout(
        "CSV",
        "A row for each caption, safe to open in a spreadsheet",
        _csv,
        _fields("", "file_name caption split origin annotator"),
    ),
    "sidecars": Layout(
        "Text beside each image", "A .txt with a caption on each line", _sidecars, _TEXT_FIELDS
    ),
    "coco-instances": Layout(
        "COCO instances",
        "Classes and boxes of every labelled image",
        _coco,
        _fields("$.annotations[*].", "image_id category_id"),
        _LOAD_COCO.replace("KIND", "instances"),
    ),
    "yolo": Layout(
        "YOLO",
        "Boxes, always with their images",
        _yolo,
        _TEXT_FIELDS,
        image_path="images/{split}/{name}",
        needs_images=True,
    ),
    "coco-results": Layout(
        "COCO results",
        "Each image’s first suggestion, for scorers",
        _results,
        _fields("$[*].", "image_id caption"),
    ),
}
