"""The files of each export format."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import IO, NamedTuple

from django.conf import settings

from datasets.exporting.contents import Contents
from datasets.formats import coco, json_records, karpathy, sidecars, tables
from datasets.formats.records import ExportedImage
from datasets.formats.values import without_suffix
from datasets.models import Suggestion
from datasets.snapshots.services import read_snapshot
from moco_common.errors import MocoError

Files = Iterator[tuple[str, Iterable[str]]]  # each file's name and the pieces of its text


class Layout(NamedTuple):
    title: str
    hint: str
    files: Callable[[Contents, Iterable[ExportedImage]], Files]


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
        self._files[key].seek(0)
        while text := self._files[key].read(1 << 20):
            yield text


def _coco(contents: Contents, images: Iterable[ExportedImage]) -> Files:
    snapshot = contents.snapshot
    with _Spools(",\n") as spools:
        for image in images:
            spools.add(image.split, "images", text=coco.image_json(image, contents.licence_id(image)))
            spools.add(image.split, "annotations", text=coco.annotations_json(image))
        licences = sorted(contents.licences.values(), key=lambda each: each["id"])
        for split in sorted(contents.counts):
            info = {
                "description": f"{snapshot.dataset.slug}, {split} split",
                "version": str(snapshot.number),
                "year": snapshot.created_at.year,
                "date_created": snapshot.created_at.date().isoformat(),
            }
            lists = spools.read(split, "images"), spools.read(split, "annotations")
            yield f"annotations/captions_{split}.json", coco.captions_file(info, licences, *lists)


def _karpathy(contents: Contents, images: Iterable[ExportedImage]) -> Files:
    yield "dataset.json", karpathy.karpathy_file(contents.snapshot.dataset.slug, images)


def _imagefolder(contents: Contents, images: Iterable[ExportedImage]) -> Files:
    with _Spools() as spools:
        for image in images:
            spools.add(image.split, text=json_records.metadata_line(image))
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
    options, snapshot = contents.options, contents.snapshot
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
        split: Counter(images=len(each), captions=len(each)) for split, each in by_split.items()
    }
    contents.origins, contents.models = Counter({"model output": sum(map(len, by_split.values()))}), Counter()
    contents.images_left_out = 0
    for split, results in sorted(by_split.items()):
        yield f"results/captions_{split}_results.json", [coco.results_file(results).decode()]


LAYOUTS = {
    "coco": Layout("COCO captions", "For pycocotools and torchvision", _coco),
    "karpathy": Layout("Karpathy JSON", "One dataset.json with splits and tokens", _karpathy),
    "imagefolder": Layout("Hugging Face imagefolder", "Always with its images", _imagefolder),
    "csv": Layout("CSV", "A row for each caption, safe to open in a spreadsheet", _csv),
    "sidecars": Layout("Text beside each image", "A .txt with a caption on each line", _sidecars),
    "coco-results": Layout("COCO results", "Each image’s first suggestion, for scorers", _results),
}
