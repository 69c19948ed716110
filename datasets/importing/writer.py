"""Compares a batch of images with what the dataset holds, and adds what is new."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from datasets.core import slots
from datasets.core.captions import dedupe_key
from datasets.core.suggestions import MAX_SUGGESTIONS, SuggestionDraft, merge_suggestions
from datasets.exporting.ids import OWN_IDS_FROM, id_key, ids_in_use
from datasets.formats.records import Box, Entry
from datasets.formats.scanner import AnnotationFile
from datasets.importing.plan import SourcedEntry
from datasets.importing.report import Report
from datasets.models import Caption, Dataset, Image, Label, Origin, Revision, Split, Suggestion, WaitingEntry
from moco_common.errors import MocoError
from worker.db import bulk
from worker.db.id_lists import id_list

Item = TypeVar("Item")
IMPORTED_MODEL = "imported"


@dataclass
class ImportItem:
    """An image that is ready to write, with its hash, size and entries."""

    name: str
    entries: list[SourcedEntry] = field(default_factory=list)
    sha256: str = ""
    size: tuple[int, int] | None = None  # measured only for a new image
    default_split: str = ""  # its folder's
    forced_split: str = ""


class Writer:
    """Writes batches of images. In a dry run it only counts, and the dataset may be unsaved."""

    def __init__(self, dataset: Dataset, report: Report, *, dry_run: bool) -> None:
        self._dataset, self._report, self._dry_run = dataset, report, dry_run
        self._images = Image.objects.filter(dataset_id=dataset.pk or 0)
        self.ids_replaced: Counter[str] = Counter()
        self._image_ids = ids_in_use(self._images)
        self._caption_ids = ids_in_use(Caption.objects.filter(image__in=self._images))

    def write(self, batch: Sequence[ImportItem]) -> None:
        """Add what is new in the batch, and count it in the report. Call it in a transaction."""
        rows = self._images.filter(name__in=[each.name for each in batch])
        if not self._dry_run:
            slots.lock(rows)
        images = {image.name: image for image in rows.defer("created_at")}
        stored = _Stored([image.pk for image in images.values()])
        pairs = [(self._image(each, images.get(each.name)), each) for each in batch]
        new = [image for image, _ in pairs if image.pk is None]
        changed = [image for image, each in pairs if self._update_fields(image, each) and image.pk]
        self._report.counts.update(images_added=len(new), images_known=len(pairs) - len(new))
        if not self._dry_run:
            Image.objects.bulk_create(new)
            self._update(changed)
        captions, labels, suggestions = [], [], {}
        for image, each in pairs:
            captions += self._new_captions(image, each.entries, stored)
            labels += _new_labels(image, each.entries, stored)
            if texts := _new_suggestions(image, each.entries, stored):
                self._report.counts["suggestions_added"] += len(texts)
                suggestions[image.pk] = [SuggestionDraft(text, IMPORTED_MODEL) for text in texts]
        self._report.counts.update(captions_added=len(captions), labels_added=len(labels))
        if self._dry_run:
            return
        bulk.insert_rows(Caption, ["image_id", "text", "external_id", "origin"], captions)
        bulk.insert_rows(Label, ["image_id", "name", "xmin", "ymin", "xmax", "ymax"], labels)
        merge_suggestions(by_image=suggestions)
        slots.recount(Image.objects.filter(pk__in=id_list({row[0] for row in captions})))
        waited = [entry.stored_id for each in batch for _, entry in each.entries if entry.stored_id]
        WaitingEntry.objects.filter(pk__in=waited).delete()

    def _image(self, incoming: ImportItem, image: Image | None) -> Image:
        if image is not None and incoming.sha256 in ("", image.sha256):
            return image
        if image is not None or incoming.size is None:
            raise MocoError(f"Someone else changed {incoming.name} during the import. Run it again.")
        width, height = incoming.size
        return Image(
            dataset_id=self._dataset.pk,
            name=incoming.name,
            sha256=incoming.sha256,
            width=width,
            height=height,
            free_slots=self._dataset.captions_per_image,
        )

    def _update_fields(self, image: Image, incoming: ImportItem) -> bool:
        """Give the image its id, metadata and split, and say whether any changed."""
        before = (image.external_id, image.metadata, image.listed_split)
        for _, entry in incoming.entries:
            if entry.metadata:
                image.metadata = json.loads(entry.metadata) | image.metadata
            is_own_id = image.pk and entry.id == str(OWN_IDS_FROM + image.pk)  # our export, coming back
            if entry.id and entry.name and not image.external_id and not is_own_id:
                image.external_id = self._reserve_id(entry.id, self._image_ids, "images")
        self._place(image, incoming)
        return before != (image.external_id, image.metadata, image.listed_split)

    def _place(self, image: Image, incoming: ImportItem) -> None:
        said = {entry.split or listing.split: (listing, entry) for listing, entry in incoming.entries}
        listed = {incoming.forced_split} if incoming.forced_split else set(said) - {""}
        if not listed and not image.listed_split:
            listed = {incoming.default_split}
        listed = (listed | {image.listed_split}) - {"", Split.UNASSIGNED}
        if not listed:
            return
        split = Split.TEST.value if len(listed) > 1 else next(iter(listed))
        moved_by_hand = image.split != (image.listed_split or Split.UNASSIGNED)
        if split != image.listed_split and (not moved_by_hand or image.split == Split.UNASSIGNED):
            image.split = split
            self._report.counts["splits_set"] += 1
        if len(listed) > 1 or split not in (image.listed_split, image.split):
            listing, entry = said.get(split) or next(
                iter(said.values()), (AnnotationFile(image.name, []), Entry(""))
            )
            names = " and ".join(name for name in Split.values if name in listed)
            end = (
                f"so it is in {image.split}"
                if len(listed) > 1
                else f"but stays in {image.split}, where it was put"
            )
            self._report.problem(listing.file, entry.line, f"{image.name} is listed in {names}, {end}.")
        image.listed_split = split

    def _reserve_id(self, external_id: str, used: set[int | str], kind: str) -> str:
        if (key := id_key(external_id)) in used:
            self.ids_replaced[kind] += 1
            return ""
        used.add(key)
        return external_id

    def _update(self, images: list[Image]) -> None:
        rows = [(i.external_id, i.split, i.listed_split, json.dumps(i.metadata), i.pk) for i in images]
        bulk.update_rows(Image, ["external_id", "split", "listed_split", "metadata"], rows)

    def _new_captions(self, image: Image, entries: list[SourcedEntry], stored: "_Stored") -> list[tuple]:
        """A stored caption accounts for one in the file if any of its versions had that text."""
        wordings = list(stored.captions.get(image.pk, ()))
        rows, imported = [], Origin.IMPORTED.value
        captions = list(_once_across_files(entries, lambda e: e.captions, lambda c: _spaced(c.text)))
        self._report.counts["captions_merged"] += sum(len(e.captions) for _, e in entries) - len(captions)
        for caption in captions:
            key = _spaced(caption.text) if wordings else ""
            if owners := [texts for texts in wordings if key in texts]:
                wordings.remove(min(owners, key=lambda texts: (texts.index(key), len(texts))))
                self._report.counts["captions_known"] += 1
            else:
                external_id = caption.id and self._reserve_id(caption.id, self._caption_ids, "captions")
                rows.append((image.pk, caption.text, external_id, imported))
        return rows


class _Stored:
    """What a batch's images have already. Each kind is fetched only if the import has any of it."""

    def __init__(self, image_ids: list[int]) -> None:
        self._image_ids = id_list(image_ids)

    @cached_property
    def captions(self) -> dict[int, list[list[str]]]:
        """Map each image id to the texts that each of its captions has had, oldest first."""
        rows = Caption.objects.filter(image_id__in=self._image_ids)
        captions = list(rows.values_list("image_id", "id", "version", "text"))
        revisions = Revision.objects.filter(caption__in=[pk for _, pk, version, _ in captions if version > 1])
        earlier, found = defaultdict(list), defaultdict(list)
        for pk, text in revisions.order_by("version").values_list("caption_id", "text"):
            earlier[pk].append(_spaced(text))
        for image_id, pk, _, text in captions:
            found[image_id].append([*earlier.get(pk, ()), _spaced(text)])
        return found

    @cached_property
    def labels(self) -> Counter[tuple[int, Hashable]]:
        rows = Label.objects.filter(image_id__in=self._image_ids)
        boxes = rows.values_list("image_id", "name", "xmin", "ymin", "xmax", "ymax")
        return Counter((image_id, _label_key(name, corners)) for image_id, name, *corners in boxes)

    @cached_property
    def suggestions(self) -> set[tuple[int, str]]:
        return set(Suggestion.objects.filter(image_id__in=self._image_ids).values_list("image_id", "text"))


def _new_labels(image: Image, entries: list[SourcedEntry], stored: _Stored) -> list[tuple]:
    def pixels(box: Box) -> Sequence[float] | None:
        if box.corners and box.relative:
            return [
                round(c * side, 2)
                for c, side in zip(box.corners, [image.width, image.height] * 2, strict=True)
            ]
        return box.corners

    rows = []
    for box in _once_across_files(entries, lambda e: e.labels, lambda b: _label_key(b.name, pixels(b))):
        if stored.labels[key := (image.pk, _label_key(box.name, pixels(box)))] > 0:
            stored.labels[key] -= 1
        else:
            rows.append((image.pk, box.name, *(pixels(box) or (None, None, None, None))))
    return rows


def _new_suggestions(image: Image, entries: list[SourcedEntry], stored: _Stored) -> list[str]:
    texts = {dedupe_key(text): text for _, entry in entries for text in entry.suggestions}
    best = list(texts.values())[:MAX_SUGGESTIONS]
    return best if any((image.pk, text) not in stored.suggestions for text in best) else []


def _once_across_files(
    entries: list[SourcedEntry],
    items_of: Callable[[Entry], Iterable[Item]],
    key_of: Callable[[Item], Hashable],
) -> Iterable[Item]:
    """What one file repeats is kept as often as it stands there. What two files both say is kept once."""
    said = [(listing, items) for listing, entry in entries if (items := items_of(entry))]
    if len(said) <= 1:
        return said[0][1] if said else ()
    seen: Counter[tuple[AnnotationFile, Hashable]] = Counter()
    kept: dict[tuple[Hashable, int], Item] = {}
    for listing, items in said:
        for item in items:
            key = key_of(item)
            seen[listing, key] += 1
            kept.setdefault((key, seen[listing, key]), item)
    return kept.values()


def _spaced(text: str) -> str:
    return " ".join(text.split())


def _label_key(name: str, corners: Sequence[float | None] | None) -> Hashable:
    return name, *(round(corner) for corner in corners or () if corner is not None)
