"""An import from start to end. Every step adds only what is missing, so a killed one is simply run again."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterator

from django.conf import settings
from django.core.files.storage import default_storage
from django.db import connection

from datasets.core.copies import relatives, require_own_images
from datasets.core.services import change_settings, create_dataset
from datasets.core.storage import delete_unused_files, image_files_lock, original_name, store_image
from datasets.exports.ids import images_by_exported_id
from datasets.formats.caption_kinds import Destination
from datasets.formats.namesakes import KnownFile
from datasets.formats.records import Limits, SourceFile
from datasets.formats.scanner import Scanner, ScanResult
from datasets.formats.sources import READ_ERRORS, Source, over_limit
from datasets.formats.values import split_of_folders
from datasets.imports.embedded import EmbeddedCaptions
from datasets.imports.frames import Frames
from datasets.imports.identical import IdenticalFiles
from datasets.imports.options import Options
from datasets.imports.plan import (
    NameResolver,
    Plan,
    PlannedImage,
    Planner,
    SourcedEntry,
    entry_content,
    load_pending,
    save_pending,
    should_wait,
)
from datasets.imports.report import Report
from datasets.imports.stated import class_name
from datasets.imports.writer import ImportItem, Writer
from datasets.models import Batch, Caption, Dataset, Image, Label
from moco_common.errors import MocoError
from moco_common.images import inspect_image
from moco_common.languages import main_language
from worker.context import JobContext

# A batch is one transaction, and on SQLite annotators wait for it.
BATCH_IMAGES = 1000
BATCH_FILES = 250
BATCH_ROWS = 5000
ADDED_COUNTS = (
    "images_added",
    "captions_added",
    "labels_added",
    "labels_replaced",
    "metadata_added",
    "suggestions_added",
    "splits_set",
)
_SAMPLES = 8
_MISSING_NAMED = 200


def configured_limits() -> Limits:
    return Limits(
        caption_length=settings.MOCO_MAX_CAPTION_LENGTH,
        annotation_bytes=settings.MOCO_MAX_ANNOTATION_BYTES,
        annotation_depth=settings.MOCO_MAX_ANNOTATION_DEPTH,
        archive_bytes=settings.MOCO_MAX_ARCHIVE_BYTES,
        archive_entries=settings.MOCO_MAX_ARCHIVE_ENTRIES,
        image_pixels=settings.MOCO_MAX_IMAGE_PIXELS,
        temporary_folder=settings.FILE_UPLOAD_TEMP_DIR,
    )


class Importer:
    """Runs one import. It creates the dataset only when there is something to put in it."""

    def __init__(
        self,
        job: JobContext,
        slug: str,
        options: Options,
        frames: Frames | None = None,
        only_files: Collection[str] = (),
    ) -> None:
        """With `only_files`, it takes the entries of those files alone."""
        self._only_files = only_files
        self._state_key = f"added to {slug}" if only_files else "added"
        self.frames = frames or Frames()
        self.job = job
        self.options = options
        self.report = Report()
        self.dataset = Dataset.objects.filter(slug=slug).first() or Dataset(slug=slug, name=slug)
        self._images = Image.objects.filter(dataset__slug=slug)
        self._writer: Writer | None = None
        self._added_earlier: dict[str, int] = {} if options.dry_run else job.state.get(self._state_key, {})
        self._embedded = EmbeddedCaptions(self.report, configured_limits(), takes=options.embedded_captions)
        self._unwritten: dict[str, SourceFile] = {}  # by hash: stored, but with no row yet

    def run(self, source: Source, images: Source | None = None) -> Report:
        known = list(map(KnownFile._make, self._images.values_list(*KnownFile._fields)))
        self._identical = IdenticalFiles(known)
        outer_folder = (images or source).name
        scan = self._scan(source, images, [image.name for image in known])
        plan = self._plan(scan, outer_folder, known)
        names = NameResolver(((image.name, image.sha256) for image in known), plan.targets, outer_folder)
        had_labels = Label.objects.filter(image__in=self._images).exists()
        # With a separate folder of images, --split is about those that the annotations name.
        split_all = images is None or not any(target.entries for target in plan.targets)
        try:
            for batch in self._batches(plan, names, split_all):
                self._write(batch)
        finally:
            if self._unwritten:  # a stopped import leaves no file that nothing could delete later
                with image_files_lock():
                    delete_unused_files(self._unwritten)
        self._save_pending(plan.missing)
        self._save_class_list(scan)
        self._embedded.report_offers()
        self._identical.report_to(self.report)
        self._count_earlier_attempts()
        self._finish(had_labels)
        return self.report

    def _scan(self, source: Source, images: Source | None, known_names: list[str]) -> ScanResult:
        def progress(done: int, total: int) -> None:
            self.job.progress(done, total, "Reading annotations")

        options = self.options
        scanner = Scanner(
            configured_limits(),
            options.format_name,
            options.column_roles(),
            known_names,
            progress,
            options.encoding,
            self._destination(),
        )
        scan = scanner.scan(source, images)
        if self._only_files:
            scan.listings = [listing for listing in scan.listings if listing.file in self._only_files]
        self.report.problems += scan.problems
        self.report.recognised = scan.recognised
        if not (options.derive or self._only_files):
            self._offer_other_kinds(scan)
        scan.listings.append(self.frames.entries)
        scan.recognised += self.frames.recognised
        return scan

    def _destination(self) -> Destination | None:
        dataset = self.dataset
        others = relatives(dataset) if dataset.pk else []
        if not (dataset.language or dataset.has_paragraphs or others):
            return None
        languages = frozenset(main_language(other.language) for other in others)
        return Destination(main_language(dataset.language), dataset.has_paragraphs, languages)

    def _offer_other_kinds(self, scan: ScanResult) -> None:
        for table in scan.recognised:
            if headers := ", ".join(table.get("other_kinds", ())):
                message = (
                    f"Not taken, as other kinds of caption: {headers}. To give each a dataset of its own, "
                    "choose that in the preview or use --derive."
                )
                self.report.problem(table["file"], None, message)

    def _plan(self, scan: ScanResult, outer_folder: str, known: list[KnownFile]) -> Plan:
        names_by_id = {}
        if self.dataset.pk and any(not entry.name for listing in scan.listings for entry in listing.entries):
            names = dict(self._images.values_list("id", "name"))
            names_by_id = {key: names[pk] for key, pk in images_by_exported_id(self.dataset).items()}
        has_results = any(entry.suggestions for listing in scan.listings for entry in listing.entries)
        waiting = load_pending(self.dataset.slug) if scan.images or has_results else []
        plan = Planner(scan, outer_folder, known, names_by_id).plan(waiting, self.report)
        for target in plan.targets:
            if target.file:
                target.name = self.frames.new_names.get(target.file.path, target.name)
        return plan

    def _batches(self, plan: Plan, names: NameResolver, split_all: bool) -> Iterator[list[ImportItem]]:
        batch: dict[str, ImportItem] = {}
        rows = 0
        for done, target in enumerate(plan.targets):
            self.job.progress(
                done, len(plan.targets), "Checking images" if self.options.dry_run else "Importing"
            )
            try:
                incoming = self._load_item(target, names)
            except MocoError as error:
                self.report.problem(target.file.path if target.file else target.name, None, str(error))
                plan.missing += [pair for pair in target.entries if not pair[0].is_waiting]
                continue
            incoming.forced_split = self.options.split if split_all or target.entries else ""
            if any(listing is not self.frames.entries for listing, _ in incoming.entries):
                self._sample(incoming)
            if (same := batch.setdefault(incoming.name, incoming)) is not incoming:
                same.entries += incoming.entries
            rows += sum(len(entry.captions) + len(entry.labels) for _, entry in incoming.entries)
            if len(batch) >= BATCH_IMAGES or len(self._unwritten) >= BATCH_FILES or rows >= BATCH_ROWS:
                yield list(batch.values())
                batch = {}
                rows = 0
        if batch:
            yield list(batch.values())

    def _load_item(self, target: PlannedImage, names: NameResolver) -> ImportItem:
        if target.file is None:
            return ImportItem(target.name, target.entries)
        path = target.file.path
        data = _read_image(target.file)
        incoming = ImportItem(target.name, target.entries, hashlib.sha256(data).hexdigest())
        incoming.default_split = split_of_folders(path)
        if known := names.known(target.name, path, incoming.sha256):
            incoming.name = known
            # What still waits did not fit this image when it came, so it is about a namesake.
            incoming.entries = [pair for pair in target.entries if not pair[0].is_waiting]
        else:
            require_own_images(self.dataset)
            measured = inspect_image(data, max_pixels=settings.MOCO_MAX_IMAGE_PIXELS)
            incoming.size = measured.width, measured.height
            incoming.orientation = measured.orientation
            incoming.name = names.take(target.name, path, incoming.sha256)
            self._identical.add(incoming.name, incoming.sha256)
            if incoming.name != target.name:
                message = (
                    f"A different image is already called {target.name}, so this one is {incoming.name}."
                )
                self.report.problem(path, None, message)
        self._embedded.look_in(target.file, data, incoming)
        if not self.options.dry_run:
            self._unwritten[incoming.sha256] = target.file
            store_image(data)  # also for a known image, which mends storage that lost the file
        return incoming

    def _write(self, batch: list[ImportItem]) -> None:
        if self._writer is None:
            self._create_dataset()
            self._writer = Writer(
                self.dataset,
                self.report,
                None if self.options.dry_run else self._batch(),
                self.job.row.created_by,
                tags=self.options.tags,
                replace_labels=self.options.replace_labels,
            )
        if self.options.dry_run:
            self._writer.write(batch)
            return
        with image_files_lock():
            for sha256, file in self._unwritten.items():
                # A deletion or a purge may have taken the file since it was stored.
                if (
                    not default_storage.exists(original_name(sha256))
                    and store_image(_read_image(file)) != sha256
                ):
                    raise MocoError(f"{file.path} changed during the import. Run it again.")
            with self.job.writing():
                self._lock_dataset()
                self._writer.write(batch)
                self.job.save_state(**{self._state_key: {name: self._added(name) for name in ADDED_COUNTS}})
        self._unwritten.clear()

    def _added(self, name: str) -> int:
        return self.report.counts[name] + self._added_earlier.get(name, 0)

    def _count_earlier_attempts(self) -> None:
        """A resumed import finds what it added before it stopped, and must not count that as known."""
        counts = self.report.counts
        for name, earlier in self._added_earlier.items():
            counts[name] += earlier
            known = name.replace("_added", "_known")
            if known != name:
                counts[known] = max(0, counts[known] - earlier)

    def _create_dataset(self) -> None:
        if self.dataset.pk is None and not self.options.dry_run:
            with self.job.writing():
                slug = self.dataset.slug
                self.dataset = Dataset.objects.filter(slug=slug).first() or create_dataset(
                    name=slug, slug=slug
                )

    def _batch(self) -> Batch:
        """Return this import's batch, which is the same one after it has been resumed."""
        name = self.options.batch_name or self.job.row.title.removeprefix("Import ")
        with self.job.writing():
            self._lock_dataset()
            batch, _ = self.dataset.batches.update_or_create(
                job_id=self.job.id, defaults={"name": name, "undone_at": None}
            )
        return batch

    def _lock_dataset(self) -> None:
        """Two imports at once would each find a caption missing, and both add it."""
        if connection.features.has_select_for_update:
            Dataset.objects.select_for_update(no_key=True).get(pk=self.dataset.pk)

    def _save_pending(self, missing: list[SourcedEntry]) -> None:
        kept = []
        named = Counter[str]()
        for listing, entry in missing:
            entry.split = self.options.split or entry.split
            if entry.suggestions and not entry.name:
                message = f"No image of this dataset has the id {entry.id}."
            elif should_wait(entry_content(listing, entry)) and not self.dataset.source_id:
                kept.append((listing, entry))
                message = (
                    f"{entry.name or entry.id} is missing. What is said about it waits until it is imported."
                )
            else:
                message = f"{entry.name or entry.id} is missing."
            named[listing.file] += 1
            if named[listing.file] <= _MISSING_NAMED:
                self.report.problem(listing.file, entry.line, message)
        for file, count in named.items():
            if count > _MISSING_NAMED:
                message = f"{count:,} of its images are missing; the first {_MISSING_NAMED} are listed."
                self.report.problem(file, None, message)
        self.report.counts["images_awaited"] = len({entry.name or entry.id for _, entry in kept})
        for listing, entry in kept[:_SAMPLES]:
            self._sample(ImportItem(entry.name or entry.id, [(listing, entry)]))
        if kept and not self.options.dry_run:
            self._create_dataset()
            self._batch()
            for first in range(0, len(kept), 500):
                part = [
                    (listing.file, entry_content(listing, entry))
                    for listing, entry in kept[first : first + 500]
                ]
                self.job.progress(first, len(kept), "Keeping what waits for its image")
                with self.job.writing():
                    self._lock_dataset()
                    save_pending(dataset=self.dataset, entries=part, job_id=self.job.id)

    def _save_class_list(self, scan: ScanResult) -> None:
        has_labels = any(entry.labels for listing in scan.listings for entry in listing.entries)
        if (
            self.options.dry_run
            or self.dataset.source_id
            or not (self.dataset.pk and scan.categories and has_labels)
        ):
            return
        categories = [
            category._replace(name=class_name(category.name)) for category in dict.fromkeys(scan.categories)
        ]
        with self.job.writing():
            self.dataset.class_lists.update_or_create(job_id=self.job.id, defaults={"categories": categories})

    def _sample(self, incoming: ImportItem) -> None:
        if len(self.report.samples) < _SAMPLES and incoming.entries:
            entries = [entry for _, entry in incoming.entries]
            splits = [entry.split or listing.split for listing, entry in incoming.entries]
            sample = {
                "image": incoming.name,
                "split": self.options.split or max(splits) or incoming.default_split,
                "captions": [caption.text for entry in entries for caption in entry.captions][:5],
                "suggestions": [text for entry in entries for text in entry.suggestions][:5],
                "labels": sorted({box.name for entry in entries for box in entry.labels})[:10],
            }
            self.report.samples.append(sample)

    def _finish(self, had_labels: bool) -> None:
        counts = self.report.counts
        notes = self.report.notes
        for kind in ("images", "captions"):
            if self._writer and (count := self._writer.ids_replaced[kind]):
                notes.append(
                    f"{kind.capitalize()} whose id is already in use get a new one in exports: {count:,}."
                )
        if self.dataset.source:
            notes.append(
                f"Only captions and suggestions are taken. All else comes from {self.dataset.origin.name}."
            )
        if count := counts["images_excluded"]:
            notes.append(f"Images that are excluded, and stay so until you include them: {count:,}.")
        if count := counts["metadata_changed"]:
            notes.append(f"Metadata values that replace another: {count:,}.")
        if count := counts["captions_merged"]:
            notes.append(f"Captions that two files both give an image are kept once: {count:,}.")
        if counts["images_awaited"] and not counts["images_added"] + counts["images_known"]:
            notes.append("None of the images is here yet. Import them next, and these will be attached.")
        is_made_from_labels = (
            counts["labels_added"]
            and not had_labels
            and not counts["captions_added"]
            and self.dataset.captions_per_image == Dataset().captions_per_image
            and not Caption.objects.filter(image__in=self._images).exists()
        )
        if is_made_from_labels:
            notes.append("The dataset is made from labels, so its target is one caption an image.")
            if not self.options.dry_run:
                with self.job.writing():
                    batch = self.dataset.batches.filter(job_id=self.job.id)
                    batch.update(former_target=self.dataset.captions_per_image)
                    change_settings(dataset=self.dataset, captions_per_image=1)


def _read_image(file: SourceFile) -> bytes:
    if file.size > settings.MOCO_MAX_IMAGE_BYTES:
        raise MocoError(f"The image has {over_limit(file.size, settings.MOCO_MAX_IMAGE_BYTES)}")
    if not file.size:
        raise MocoError("The image file is empty.")
    try:
        with file.open() as stream:
            return stream.read()
    except READ_ERRORS as error:
        raise MocoError(f"The image cannot be read: {error}.") from error
