"""Compares a batch of images with what the dataset holds, and adds what is new."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

from django.conf import settings

from datasets.core import slots
from datasets.core.captions import dedupe_key
from datasets.core.storage import read_image
from datasets.core.suggestions import MAX_SUGGESTIONS, SuggestionDraft, merge_suggestions
from datasets.edits.changes import Edit, apply_edits
from datasets.edits.image_lists import LABEL_FIELDS, label_values, read_labels
from datasets.exporting.ids import OWN_IDS_FROM, id_key, ids_in_use
from datasets.formats.boxes import fit_boxes
from datasets.formats.records import Box, Entry
from datasets.formats.scanner import AnnotationFile
from datasets.importing.plan import SourcedEntry
from datasets.importing.report import Report
from datasets.labels.selectors import label_changes
from datasets.models import (
    Activity,
    Attribute,
    Batch,
    Caption,
    Dataset,
    Image,
    Label,
    Origin,
    Revision,
    Split,
    Suggestion,
    User,
    WaitingEntry,
)
from moco_common.errors import MocoError
from moco_common.images import inspect_image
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
    orientation: int | None = None  # from EXIF, once it has been read
    default_split: str = ""  # its folder's
    forced_split: str = ""
    attributes: list[tuple[str, str]] = field(default_factory=list)


class Writer:
    """Writes batches of images. With no `batch` it only counts, and the dataset may be unsaved."""

    def __init__(
        self,
        dataset: Dataset,
        report: Report,
        batch: Batch | None,
        user: User | None,
        *,
        tags: Sequence[str],
        replace_labels: bool,
    ) -> None:
        self._dataset, self._report, self._dry_run = dataset, report, batch is None
        self._batch, self._batch_id, self._user = batch, batch.pk if batch else None, user
        self._tags, self._replace_labels = tags, replace_labels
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
        self._report.counts["images_excluded"] += sum(image.excluded for image in images.values())
        if not self._dry_run:
            Image.objects.bulk_create(new)
            self._update(changed)
        captions, labels, suggestions = [], [], {}
        replacements: list[Edit] = []
        for image, each in pairs:
            captions += self._new_captions(image, each.entries, stored)
            labels += self._new_labels(image, self._fitted(image, each), stored, replacements)
            if texts := _new_suggestions(image, each.entries, stored):
                self._report.counts["suggestions_added"] += len(texts)
                suggestions[image.pk] = [SuggestionDraft(text, IMPORTED_MODEL) for text in texts]
        self._report.counts.update(captions_added=len(captions), labels_added=len(labels))
        self._write_attributes(pairs)
        if self._dry_run:
            return
        bulk.insert_rows(Caption, ["image_id", "text", "external_id", "origin", "batch_id"], captions)
        bulk.insert_rows(Label, ["image_id", *LABEL_FIELDS, "batch_id"], labels)
        if replacements:
            apply_edits(activity=self._activity, edits=replacements)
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
            batch_id=self._batch_id,
            free_slots=self._dataset.captions_per_image,
        )

    def _update_fields(self, image: Image, incoming: ImportItem) -> bool:
        """Give the image its id, metadata and split, and say whether any changed."""
        before = (image.external_id, image.metadata, image.listed_split)
        for _, entry in incoming.entries:
            if entry.metadata:
                carried = json.loads(entry.metadata)
                incoming.attributes += carried.pop("attributes", ())
                image.metadata = carried | image.metadata
            if entry.is_background:
                image.metadata = image.metadata | {Image.BACKGROUND: True}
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
                rows.append((image.pk, caption.text, external_id, imported, self._batch_id))
        return rows

    def _fitted(self, image: Image, incoming: ImportItem) -> list[SourcedEntry]:
        """Return the entries that have labels, with their boxes in the image's upright pixels."""
        entries = []
        for listing, entry in incoming.entries:
            if not entry.labels:
                continue
            boxes, change = fit_boxes(
                entry, (image.width, image.height), partial(_orientation, image, incoming)
            )
            entries.append((listing, replace(entry, labels=tuple(boxes))))
            if change and entry.size:
                advice = (
                    " To take them, import the copy that they were drawn on." if change == "left out" else ""
                )
                message = (
                    f"The file says that {image.name} is {entry.size[0]:g} x {entry.size[1]:g}, but it is "
                    f"{image.width} x {image.height}, so its boxes were {change}.{advice}"
                )
                self._report.problem(listing.file, entry.line, message)
        return entries

    def _new_labels(
        self, image: Image, entries: list[SourcedEntry], stored: "_Stored", replacements: list[Edit]
    ) -> list[tuple]:
        """Return the rows to add. Labels that contradict the stored ones are reported, or replace them."""
        if not (stated := _stated_labels(entries)):
            return []
        own = stored.labels.get(image.pk, [])
        if replaces := bool(own) and self._replace_labels:
            stated = _keeping_boxes(own, stated)
        known, others = Counter(map(_label_key, own)), _lacking(own, Counter(map(_label_key, stated)))
        if not self._replace_labels:
            known |= stored.former_labels[image.pk]
        new = _lacking(stated, known)
        if replaces and (others or new or _crowds(own) != _crowds(stated)):
            self._report.counts["labels_replaced"] += 1
            replacements.append(Edit(image.pk, None, {"labels": own}, {"labels": stated}))
            return []
        # A class without a box agrees with a box of that class.
        bare, named = {each[0] for each in stated if each[1] is None}, {each[0] for each in stated}
        if new and any(each[0] not in (named if each[1] is None else bare) for each in others):
            self._report.counts["label_conflicts"] += 1
            listing, entry = next(pair for pair in entries if pair[1].labels)
            message = (
                f"{image.name} already has other labels ({_classes(others)}), and these ({_classes(new)}) "
                "are added to them. To correct it instead, choose “Replace labels” or use --replace-labels."
            )
            self._report.problem(listing.file, entry.line, message)
        return [(image.pk, *label_values(label), self._batch_id) for label in new]

    @cached_property
    def _activity(self) -> Activity:
        """The activity that records replaced labels, so that they can be put back."""
        assert self._batch
        if activity := Activity.objects.filter(pk=self._batch.activity_id or 0).first():
            return activity
        title = f"Replace labels from {self._batch.name}"
        activity = Activity.objects.create(dataset=self._dataset, user=self._user, title=title)
        Batch.objects.filter(pk=self._batch.pk).update(activity_id=activity.pk)
        return activity

    def _write_attributes(self, pairs: list[tuple[Image, ImportItem]]) -> None:
        """Add tags and named values. A value replaces the one that the image has under that name."""
        pairs = [(image, each) for image, each in pairs if each.attributes or self._tags]
        rows = Attribute.objects.filter(image__in=[image.pk for image, _ in pairs if image.pk])
        stored = {(row.image_id, _attribute_key(row.name, row.value)): row for row in rows}
        new, changed = [], []
        for image, each in pairs:
            stated = [*((Attribute.TAG, tag) for tag in self._tags), *each.attributes]
            for key, (name, value) in {_attribute_key(*pair): pair for pair in reversed(stated)}.items():
                if (row := stored.get((image.pk, key))) is None:
                    new.append((image.pk, name, value, self._batch_id))
                elif row.value != value:
                    # Undoing the batch that gave the old value must not delete the new one.
                    changed.append((value, row.batch_id if row.batch_id == self._batch_id else None, row.pk))
        self._report.counts.update(metadata_added=len(new), metadata_changed=len(changed))
        if not self._dry_run:
            bulk.insert_rows(Attribute, ["image_id", "name", "value", "batch_id"], new)
            bulk.update_rows(Attribute, ["value", "batch_id"], changed)


class _Stored:
    """What a batch's images have already. Each kind is fetched only if the import has any of it."""

    def __init__(self, image_ids: list[int]) -> None:
        self._ids, self._image_ids = image_ids, id_list(image_ids)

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
    def labels(self) -> dict[int, list[list[Any]]]:
        return read_labels(self._ids)

    @cached_property
    def former_labels(self) -> dict[int, Counter[Hashable]]:
        """Map each image id to the labels that it had before they were corrected."""
        found: dict[int, Counter[Hashable]] = defaultdict(Counter)
        for image_id, before in (
            label_changes(self._ids).filter(undone=False).values_list("image_id", "before")
        ):
            found[image_id] |= Counter(map(_label_key, before["labels"]))
        return found

    @cached_property
    def suggestions(self) -> set[tuple[int, str]]:
        return set(Suggestion.objects.filter(image_id__in=self._image_ids).values_list("image_id", "text"))


def _orientation(image: Image, incoming: ImportItem) -> int:
    if incoming.orientation is None:
        data = read_image(image.sha256)
        incoming.orientation = inspect_image(data, max_pixels=settings.MOCO_MAX_IMAGE_PIXELS).orientation
    return incoming.orientation


def class_name(name: str) -> str:
    return " ".join(name.split())  # A no-break space or a tab would make a second class.


def _stated_labels(entries: list[SourcedEntry]) -> list[list[Any]]:
    """Return the labels that the files give an image, in the form of `read_labels`."""
    boxed = {box.name for _, entry in entries for box in entry.labels if box.corners}

    def row(box: Box) -> list[Any]:
        label = [class_name(box.name), *(box.corners or [None] * 4)]
        return [*label, True] if box.is_crowd else label

    def rows(entry: Entry) -> list[list[Any]]:
        # A class adds nothing to another file's box of that class.
        boxed_elsewhere = boxed - {box.name for box in entry.labels if box.corners}
        return [row(box) for box in entry.labels if box.name not in boxed_elsewhere]

    return list(_once_across_files(entries, rows, _label_key))


def _crowds(labels: list[list[Any]]) -> set[Hashable]:
    return {_label_key(label) for label in labels if label_values(label)[-1]}


def _keeping_boxes(own: list[list[Any]], stated: list[list[Any]]) -> list[list[Any]]:
    """Return the labels that replace `own`. A file with only classes says nothing against the boxes.

    A box stays if its class is stated. If one class goes and one comes, its boxes take the new class.
    """
    if any(label[1] is not None for label in stated):
        return stated
    had, wanted = {label[0] for label in own}, {label[0] for label in stated}
    gone, new = had - wanted, wanted - had
    renamed = dict(zip(gone, new, strict=True)) if len(gone) == len(new) == 1 else {}
    kept = [[renamed.get(name, name), *corners] for name, *corners in own if name in wanted or renamed]
    return kept + [label for label in stated if label[0] in new and not renamed]


def _lacking(labels: list[list[Any]], known: Counter[Hashable]) -> list[list[Any]]:
    """Return the labels that `known` does not account for."""
    known, found = known.copy(), []
    for label in labels:
        known[key := _label_key(label)] -= 1
        if known[key] < 0:
            found.append(label)
    return found


def _classes(labels: list[list[Any]]) -> str:
    return ", ".join(sorted({label[0] for label in labels}))[:200]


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


def _label_key(label: list[Any]) -> Hashable:
    return label[0], *(round(corner) for corner in label[1:5] if corner is not None)


def _attribute_key(name: str, value: str) -> Hashable:
    return (name, value) if name == Attribute.TAG else name
