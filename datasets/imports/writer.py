"""Compares a batch of images with what the dataset holds, and adds what is new."""

import json
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from django.conf import settings

from datasets.core import slots
from datasets.core.copies import update_copies
from datasets.core.storage import read_image
from datasets.core.suggestions import SuggestionDraft, merge_suggestions
from datasets.edits.changes import Edit, apply_edits
from datasets.edits.image_lists import LABEL_FIELDS, label_values
from datasets.exports.ids import id_key, ids_in_use
from datasets.formats.boxes import fit_boxes
from datasets.formats.records import Entry
from datasets.formats.scanner import AnnotationFile
from datasets.imports.fields import (
    attribute_key,
    keeping_boxes,
    label_counts,
    label_key,
    lacking,
    listed_splits,
    placed,
    with_attributes,
)
from datasets.imports.plan import SourcedEntry
from datasets.imports.report import Report
from datasets.imports.stated import (
    once_across_files,
    stated_attributes,
    stated_ids,
    stated_labels,
    stated_metadata,
    stated_suggestions,
)
from datasets.imports.stored import Stored, spaced
from datasets.imports.supplies import Recorder, Saying
from datasets.models import (
    Activity,
    Attribute,
    Batch,
    Caption,
    Dataset,
    Image,
    Label,
    Origin,
    Split,
    User,
    WaitingEntry,
)
from moco_common.errors import MocoError
from moco_common.images import inspect_image
from worker.db import bulk
from worker.db.id_lists import id_list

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
        self._dataset = dataset
        self._report = report
        self._dry_run = batch is None
        self._batch = batch
        self._batch_id = batch.pk if batch else None
        self._user = user
        self._tags = tags
        self._replace_labels = replace_labels
        self._images = Image.objects.filter(dataset_id=dataset.pk or 0)
        self._recorder: Recorder | None = None
        self.ids_replaced: Counter[str] = Counter()
        self._image_ids = ids_in_use(self._images)
        self._caption_ids = ids_in_use(Caption.objects.filter(image__in=self._images))

    def write(self, batch: Sequence[ImportItem]) -> None:
        """Add what is new in the batch, and count it in the report. Call it in a transaction."""
        rows = self._images.filter(name__in=[item.name for item in batch])
        waited = [entry.stored_id for item in batch for _, entry in item.entries if entry.stored_id]
        if self._batch:
            slots.lock(rows)
            self._recorder = Recorder(self._batch, waited, replaces_labels=self._replace_labels)
        images = {image.name: image for image in rows.defer("created_at", "redactions", "privacy_checked")}
        stored = Stored([image.pk for image in images.values()])
        pairs = [(self._image(item, images.get(item.name)), item) for item in batch]
        new = [image for image, _ in pairs if image.pk is None]
        own = [] if self._dataset.source_id else pairs  # A derived dataset takes only texts.
        changed = [image for image, item in own if self._update_fields(image, item) and image.pk]
        self._hold_out_twins(new)
        self._report.counts.update(images_added=len(new), images_known=len(pairs) - len(new))
        self._report.counts["images_excluded"] += sum(image.excluded for image in images.values())
        if not self._dry_run:
            Image.objects.bulk_create(new)
            self._update(changed)
        captions = []
        labels = []
        suggestions = {}
        replacements: list[Edit] = []
        for image, item in pairs:
            captions += self._new_captions(image, item.entries, stored)
            if own and (labelled := self._fitted(image, item)):
                labels += self._new_labels(image, labelled, stored, replacements)
            if texts := self._new_suggestions(image, item.entries, stored):
                self._report.counts["suggestions_added"] += len(texts)
                suggestions[image.pk] = [SuggestionDraft(text, IMPORTED_MODEL) for text in texts]
        self._report.counts.update(captions_added=len(captions), labels_added=len(labels))
        self._write_attributes(own)
        if not self._recorder:
            return
        bulk.insert_rows(Caption, ["image_id", "text", "external_id", "origin", "batch_id"], captions)
        bulk.insert_rows(Label, ["image_id", *LABEL_FIELDS], labels)
        if replacements:
            apply_edits(activity=self._activity, edits=replacements)
        merge_suggestions(by_image=suggestions)
        slots.recount(Image.objects.filter(pk__in=id_list({row[0] for row in captions})))
        WaitingEntry.objects.filter(pk__in=waited).delete()
        for image, item in pairs:
            entries = item.entries
            if item.forced_split:
                entries = [(listing, _in_split(entry, item.forced_split)) for listing, entry in entries]
            is_new = image.name not in images
            self._recorder.finish_image(
                image.pk, image.name, entries, has_file=bool(item.sha256), is_new=is_new
            )
        self._recorder.save()
        update_copies(self._dataset.pk, [image.pk for image, _ in own])

    def _note(
        self, image: Image, entries: list[SourcedEntry], field: str, before: Any, after: Any, say: Saying
    ) -> None:
        if self._recorder:
            self._recorder.note(image.name, entries, field, before, after, say)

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
        self._place(image, incoming)
        self._give_id(image, incoming.entries)
        self._add_metadata(image, incoming.entries)
        return before != (image.external_id, image.metadata, image.listed_split)

    def _give_id(self, image: Image, entries: list[SourcedEntry]) -> None:
        def first_id(own: list[SourcedEntry], _: bool) -> str:
            return next(iter(stated_ids(image, own)), "")

        before = image.external_id
        for external_id in stated_ids(image, entries):
            if not image.external_id:
                image.external_id = self._reserve_id(external_id, self._image_ids, "images")
        self._note(image, entries, "external_id", before, image.external_id, first_id)

    def _add_metadata(self, image: Image, entries: list[SourcedEntry]) -> None:
        if not (stated := stated_metadata(entries)):
            return
        before = image.metadata
        image.metadata = stated | before
        self._note(image, entries, "metadata", before, image.metadata, lambda own, _: stated_metadata(own))

    def _place(self, image: Image, incoming: ImportItem) -> None:
        def say(entries: list[SourcedEntry], is_running: bool) -> list[Any] | None:
            listed = {entry.split or listing.split for listing, entry in entries} - {""}
            if incoming.forced_split:
                listed = {incoming.forced_split} if is_running else set()
            default = incoming.default_split if is_running else ""
            return [sorted(listed), default] if listed or default else None

        said = say(incoming.entries, True)
        if not said:
            return
        before = [image.split, image.listed_split]
        listed = listed_splits(said, image.listed_split)
        image.split, image.listed_split = placed(before, said)
        self._note(image, incoming.entries, "split", before, [image.split, image.listed_split], say)
        self._report.counts["splits_set"] += image.split != before[0]
        if len(listed) > 1 or (listed and image.listed_split not in (before[1], image.split)):
            self._report_split(image, incoming, listed)

    def _hold_out_twins(self, new: list[Image]) -> None:
        """Put an unplaced copy of a `val` or `test` file there too, so that no model learns from it."""
        unplaced = [image for image in new if image.split == Split.UNASSIGNED]
        twins = Image.objects.filter(sha256__in=[image.sha256 for image in unplaced])
        # The dataset is matched here, so that the query goes by the index of hashes.
        found = set(twins.values_list("dataset", "sha256", "split"))
        for image in unplaced:
            for split in Split.VAL, Split.TEST:
                if (self._dataset.pk, image.sha256, split) in found:
                    image.split = split

    def _report_split(self, image: Image, incoming: ImportItem, listed: set[str]) -> None:
        by_split = {entry.split or listing.split: (listing, entry) for listing, entry in incoming.entries}
        any_source = next(iter(by_split.values()), (AnnotationFile(image.name, []), Entry("")))
        listing, entry = by_split.get(image.listed_split, any_source)
        names = " and ".join(name for name in Split.values if name in listed)
        end = (
            f"so it is in {image.split}"
            if len(listed) > 1
            else f"but stays in {image.split}, where it was put"
        )
        self._report.problem(listing.file, entry.line, f"{image.name} is listed in {names}, {end}.")

    def _reserve_id(self, external_id: str, used: set[int | str], kind: str) -> str:
        if (key := id_key(external_id)) in used:
            self.ids_replaced[kind] += 1
            return ""
        used.add(key)
        return external_id

    def _update(self, images: list[Image]) -> None:
        rows = [(i.external_id, i.split, i.listed_split, json.dumps(i.metadata), i.pk) for i in images]
        bulk.update_rows(Image, ["external_id", "split", "listed_split", "metadata"], rows)

    def _new_captions(self, image: Image, entries: list[SourcedEntry], stored: Stored) -> list[tuple]:
        """A stored caption accounts for one in the file if any of its versions had that text."""
        wordings = list(stored.captions.get(image.pk, ()))
        rows = []
        imported = Origin.IMPORTED.value
        waited_in = self._recorder.first_to_say(entries) if self._recorder else {}
        captions = list(once_across_files(entries, lambda e: e.captions, lambda c: spaced(c.text)))
        self._report.counts["captions_merged"] += sum(len(e.captions) for _, e in entries) - len(captions)
        for caption in captions:
            key = spaced(caption.text) if wordings else ""
            if owners := [texts for texts in wordings if key in texts]:
                wordings.remove(min(owners, key=lambda texts: (texts.index(key), len(texts))))
                self._report.counts["captions_known"] += 1
            else:
                external_id = caption.id and self._reserve_id(caption.id, self._caption_ids, "captions")
                batch_id = waited_in.get(caption.text, self._batch_id)
                rows.append((image.pk, caption.text, external_id, imported, batch_id))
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
        self, image: Image, entries: list[SourcedEntry], stored: Stored, replacements: list[Edit]
    ) -> list[tuple]:
        """Return the rows to add. Labels that contradict the stored ones are reported, or replace them."""
        if not (stated := stated_labels(entries)):
            return []
        own = stored.labels.get(image.pk, [])
        if replaces := bool(own) and self._replace_labels:
            stated = keeping_boxes(own, stated)
        known = label_counts(own)
        others = lacking(own, label_counts(stated))
        if not self._replace_labels:
            known |= stored.former_labels[image.pk]
        new = lacking(stated, known)
        is_replaced = replaces and (others or new or _crowds(own) != _crowds(stated))
        after = stated if is_replaced else own + new
        self._note(image, entries, "labels", own, after, lambda part, _: stated_labels(part))
        if is_replaced:
            self._report.counts["labels_replaced"] += 1
            replacements.append(Edit(image.pk, None, {"labels": own}, {"labels": stated}))
            return []
        # A class without a box agrees with a box of that class.
        bare = {label[0] for label in stated if label[1] is None}
        named = {label[0] for label in stated}
        if new and any(label[0] not in (named if label[1] is None else bare) for label in others):
            self._report.counts["label_conflicts"] += 1
            listing, entry = next(pair for pair in entries if pair[1].labels)
            message = (
                f"{image.name} already has other labels ({_classes(others)}), and these ({_classes(new)}) "
                "are added to them. To correct it instead, choose “Replace labels” or use --replace-labels."
            )
            self._report.problem(listing.file, entry.line, message)
        return [(image.pk, *label_values(label)) for label in new]

    def _new_suggestions(self, image: Image, entries: list[SourcedEntry], stored: Stored) -> list[str]:
        if not (stated := stated_suggestions(entries)):
            return []
        own = stored.suggestions.get(image.pk, {})
        is_new = any(text not in own for text in stated)
        before = [text for text, model in own.items() if model == IMPORTED_MODEL]
        after = stated if is_new else before
        self._note(image, entries, "suggestions", before, after, lambda part, _: stated_suggestions(part))
        return stated if is_new else []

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

        def say(entries: list[SourcedEntry], is_running: bool) -> list[list[str]]:
            tags = [[Attribute.TAG, tag] for tag in self._tags if is_running]
            return with_attributes([], [*tags, *stated_attributes(entries)])

        stated = [
            (image, item, say(item.entries, True))
            for image, item in pairs
            if self._tags or stated_attributes(item.entries)
        ]
        stored: dict[int, dict[Hashable, Attribute]] = defaultdict(dict)
        for row in Attribute.objects.filter(image__in=[image.pk for image, _, _ in stated if image.pk]):
            stored[row.image_id][attribute_key((row.name, row.value))] = row
        new = []
        changed = []
        for image, item, said in stated:
            own = stored[image.pk]
            before = sorted([row.name, row.value] for row in own.values())
            self._note(image, item.entries, "attributes", before, with_attributes(before, said), say)
            for name, value in said:
                known = own.get(attribute_key((name, value)))
                if known is None:
                    new.append((image.pk, name, value))
                elif known.value != value:
                    changed.append((value, None, known.pk))
        self._report.counts.update(metadata_added=len(new), metadata_changed=len(changed))
        if not self._dry_run:
            bulk.insert_rows(Attribute, ["image_id", "name", "value"], new)
            bulk.update_rows(Attribute, ["value", "batch_id"], changed)


def _orientation(image: Image, incoming: ImportItem) -> int:
    if incoming.orientation is None:
        data = read_image(image.sha256)
        incoming.orientation = inspect_image(data, max_pixels=settings.MOCO_MAX_IMAGE_PIXELS).orientation
    return incoming.orientation


def _crowds(labels: list[list[Any]]) -> set[Hashable]:
    return {label_key(label) for label in labels if label_values(label)[-1]}


def _classes(labels: list[list[Any]]) -> str:
    return ", ".join(sorted({label[0] for label in labels}))[:200]


def _in_split(entry: Entry, split: str) -> Entry:
    """An entry that waited keeps the split that its own import gave it."""
    return entry if entry.stored_id else replace(entry, split=split)
