"""Sorts the files of a source into images and annotations, and reads the annotations."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from datasets.formats import class_codes, parquet, webdataset, yolo
from datasets.formats.caption_kinds import Destination
from datasets.formats.clip_names import clip_of
from datasets.formats.detection import (
    FORMATS,
    HEAD_BYTES,
    TEXT_SUFFIXES,
    detect_format,
    has_matching_image,
    is_class_list,
    read_entries,
)
from datasets.formats.masks import mask_files
from datasets.formats.matching import parse_name
from datasets.formats.records import Box, Category, Entry, Limits, Problem, ReadContext, ReadError, SourceFile
from datasets.formats.sources import READ_ERRORS, Source
from datasets.formats.values import (
    has_image_suffix,
    parse_split,
    split_of_file,
    split_of_folders,
    without_suffix,
)
from moco_common.images import looks_like_image

MANIFEST = "manifest.json"
GENERATOR = "MOCO Studio"
OTHER_KINDS = "other_captions"  # the folder of our exports that holds other datasets' captions
# Folders that say what kind of file is in them, and nothing about which image it belongs to.
_GENERIC = re.compile(
    r"label|caption|annot|te?xt|xml|csv|box|sentence|descri|prompt|json|xmp|sidecar|^(dataset|data|gt|anns?|tags)$",
    re.IGNORECASE,
)
_GENERIC_FOR_IMAGES = re.compile(
    r"image|img|[pf]h?oto|picture|jpe?g|png|^(pics?|rgb|frames|dataset|data)$", re.IGNORECASE
)
_README_NAME = re.compile(r"(readme(\.\w+)?|licen[sc]e|copying|citation)(\.(md|txt|rst|cff))?", re.IGNORECASE)
_SAVE_AS = {
    **dict.fromkeys([".xls", ".ods", ".numbers"], "Save this spreadsheet as xlsx or CSV."),
    **dict.fromkeys(
        [".zip", ".rar", ".7z", ".tar", ".gz", ".tgz"], "Unpack this archive, or import a zip alone."
    ),
    **dict.fromkeys([".dng", ".svg", ".jp2"], "Save this image as JPEG or PNG."),
}


@dataclass(eq=False)
class AnnotationFile:
    """The entries that were read from one annotation file."""

    file: str
    entries: list[Entry]
    split: str = ""  # for entries that state none
    per_image: bool = False
    holds_images: bool = False  # so its names are exactly those of the images
    is_waiting: bool = False  # it was imported earlier, before its images


@dataclass
class ScanResult:
    images: list[SourceFile] = field(default_factory=list)
    listings: list[AnnotationFile] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    recognised: list[dict[str, Any]] = field(default_factory=list)  # for the report
    is_our_export: bool = False
    categories: list[Category] = field(default_factory=list)


@dataclass
class Scanner:
    limits: Limits = field(default_factory=Limits)
    format_name: str = ""  # read every annotation file as this
    columns: Mapping[str, Mapping[str, list[str]]] = field(default_factory=dict)  # by path; "" for all tables
    known_names: Collection[str] = ()
    progress: Callable[[int, int], None] = lambda done, total: None
    encoding: str = ""  # of text that is not Unicode
    destination: Destination | None = None

    def scan(self, source: Source, images: Source | None = None) -> ScanResult:
        """Sort the source's files and read its annotations. With `images`, take the images from there."""
        self._found = found = ScanResult(problems=[*source.problems, *(images.problems if images else ())])
        self._class_lists: dict[PurePosixPath, list[str]] = {}
        self._has_keypoints = False
        self._embedded: dict[str, list[str]] = {}
        self._summaries: dict[str, dict[str, Any]] = {}
        self._masks: dict[str, str] = {}
        own_images, others = self._partition(self._unpacked(source.files))
        found.images = self._partition(images.files)[0] if images else own_images
        self._image_folders = {image.path.rpartition("/")[0] for image in found.images}
        self._folders_by_stem: dict[str, list[str]] = defaultdict(list)
        for file in found.images if others else ():
            self._folders_by_stem[parse_name(file.path).stem].append(file.path.rpartition("/")[0])
        names = [*(image.path for image in found.images), *self.known_names]
        self._stems = {parse_name(name).stem for name in names} if others else set()
        for clip in set(filter(None, map(clip_of, names))) if others else ():
            self._stems |= {parse_name(clip).stem, _stem(clip)}
        others = [file for file in others if not self._read_if_metadata(file, alone=len(others) == 1)]
        others = self._without_other_kinds(others)
        code_tables = {file: codes for file in others if (codes := self._class_codes(file))}
        unknown = self._read_all([file for file in others if file not in code_tables])
        unknown += self._read_all(
            [file for file, codes in code_tables.items() if not self._name_codes(file, codes)]
        )
        self._handle_unknown(unknown)
        self._report_unnamed_codes()
        self._leave_out_masks()
        self._class_folders(source.name if images is None else images.name)
        found.recognised += self._summaries.values()
        return found

    def _read_all(self, others: list[SourceFile]) -> list[SourceFile]:
        """Read the files whose format is known, and return the rest."""
        unknown = []
        for done, file in enumerate(others):
            self.progress(done, len(others))
            context = self._reading(file)
            if name := self._format_of(context):
                if name == "flickr8k" and "lemma" in file.path.lower() and len(others) > 1:
                    self._report(file, "Flickr8k's lemmatised copy of its captions was left out.")
                else:
                    self._read(context, name)
            else:
                unknown.append(file)
        return unknown

    def _class_codes(self, file: SourceFile) -> dict[str, str]:
        if not class_codes.could_name_codes(file):
            return {}
        return class_codes.read_class_codes(self._reading(file))

    def _name_codes(self, file: SourceFile, names: dict[str, str]) -> bool:
        """Give the labels that were read so far their names, and say whether any had one of these codes."""
        entries = [entry for listing in self._found.listings for entry in listing.entries]
        if is_used := class_codes.name_codes(entries, names):
            self._summary(file.path, "Class list")["notes"] = [f"{len(names):,} classes."]
        return is_used

    def _report_unnamed_codes(self) -> None:
        for listing in self._found.listings:
            if message := class_codes.unnamed_codes(listing.entries):
                self._found.problems.append(Problem(listing.file, None, message))

    def _leave_out_masks(self) -> None:
        if self._masks and (masks := mask_files(self._masks, [file.path for file in self._found.images])):
            self._found.images = [file for file in self._found.images if file.path not in masks]
            summary = self._summary("Masks", "Masks", min(masks))
            summary.update(files=len(masks), notes=["These are masks of other images, and were left out."])

    def _unpacked(self, files: list[SourceFile]) -> list[SourceFile]:
        """Replace each tar by its files, and add the images that Parquet tables hold."""
        taken = dict.fromkeys((file.path for file in files), b"")
        unpacked = []
        for file in files:
            try:
                if file.path.lower().endswith(".tar") and webdataset.is_shard(self._head(file, 512)):
                    shard = webdataset.open_shard(file, self.limits)
                    self._found.problems += shard.problems
                    clashes = any(member.path in taken for member in shard.files)
                    folder = f"{without_suffix(file.path)}/" if clashes else ""
                    unpacked += [member._replace(path=folder + member.path) for member in shard.files]
                    taken |= {folder + member.path: b"" for member in shard.files}
                    continue
                if file.path.lower().endswith(".parquet") and file.size:
                    images, self._embedded[file.path] = parquet.embedded_images(file, self.limits, taken)
                    unpacked += images
                unpacked.append(file)
            except (ReadError, *READ_ERRORS) as error:
                self._report(file, str(error))
        return unpacked

    def _format_of(self, context: ReadContext) -> str | None:
        if self._found.is_our_export and context.file.path.endswith(".txt") and not context.class_names:
            return "sidecars"
        return self.format_name or detect_format(context, self._head(context.file))

    def _partition(self, files: list[SourceFile]) -> tuple[list[SourceFile], list[SourceFile]]:
        images: list[SourceFile] = []
        others: list[SourceFile] = []
        seen: Counter[str] = Counter()
        for file in files:
            seen[file.path] += 1
            if seen[file.path] > 1:
                self._report(file, "Another file has the same name, so this one was left out.")
                continue
            is_image = has_image_suffix(file.path) or looks_like_image(self._head(file, 32))
            (images if is_image else others).append(file)
        return images, others

    def _head(self, file: SourceFile, size: int = HEAD_BYTES) -> bytes:
        try:
            with file.open() as stream:
                return stream.read(size)
        except READ_ERRORS as error:
            if size == HEAD_BYTES:
                self._report(file, f"The file cannot be read: {error}.")
            return b""

    def _without_other_kinds(self, files: list[SourceFile]) -> list[SourceFile]:
        """Translations and long descriptions in one of our exports must not join its own captions."""
        kept = [file for file in files if not file.path.startswith(f"{OTHER_KINDS}/")]
        if not self._found.is_our_export or len(kept) == len(files):
            return files
        message = "Not taken, as other kinds of caption. Import each of its folders into a derived dataset."
        self._found.problems.append(Problem(OTHER_KINDS, None, message))
        return kept

    def _read_if_metadata(self, file: SourceFile, *, alone: bool) -> bool:
        """Readmes, manifests and class lists say nothing about any one image."""
        path = PurePosixPath(file.path)
        if path.name == MANIFEST and json.dumps(GENERATOR).encode() in self._head(file)[:100]:
            self._found.is_our_export |= file.path == MANIFEST
            return True
        if path.name == "croissant.json" or (
            path.name == "metadata.json" and b'"sample_fields"' in self._head(file)
        ):
            return True  # Croissant's and FiftyOne's descriptions of a dataset
        context = ReadContext(file, self.limits, image_stems=self._stems, encoding=self.encoding)
        if path.suffix == ".txt" and has_matching_image(context):
            return False
        if not is_class_list(file.path):
            return bool(_README_NAME.fullmatch(path.name))
        if path.suffix == ".txt" and detect_format(context, self._head(file)):
            return False
        try:
            names = yolo.read_class_names(context)
        except (ReadError, UnicodeError, *READ_ERRORS) as error:
            self._report(file, str(error))
            return True
        if context.encoding_warning:
            self._report(file, context.encoding_warning)
        self._has_keypoints |= context.has_keypoints
        if path.suffix in (".yaml", ".yml") or path.parent not in self._class_lists:
            self._class_lists[path.parent] = names
        self._summary(file.path, "Class list")["notes"] = [f"{len(names):,} classes."]
        if not alone:
            self._found.categories += [Category(number, name) for number, name in enumerate(names, 1) if name]
        if alone:
            self._report(
                file, "This is a list of classes. Import it with the YOLO labels that it belongs to."
            )
        return True

    def _reading(self, file: SourceFile) -> ReadContext:
        lists = self._class_lists
        nearest = next(
            (lists[folder] for folder in PurePosixPath(file.path).parents if folder in lists), None
        )
        class_names = nearest or (next(iter(lists.values())) if len(lists) == 1 else [])
        columns = self.columns.get(file.path) or self.columns.get("", {})
        return ReadContext(
            file,
            self.limits,
            columns,
            class_names,
            self._stems,
            self.encoding,
            destination=self.destination,
            is_chosen=bool(self.format_name) or self._found.is_our_export,
            has_keypoints=self._has_keypoints,
            image_names=self._embedded.get(file.path, ()),
        )

    def _read(self, context: ReadContext, format_name: str) -> None:
        path = context.file.path
        format_ = FORMATS[format_name]
        entries = read_entries(context, format_name)
        named_after_image = len(entries) == 1 and parse_name(entries[0].name).stem == _stem(path)
        per_image = format_.per_image or named_after_image
        listing = AnnotationFile(
            path, entries, (split_of_folders if per_image else split_of_file)(path), per_image
        )
        listing.holds_images = any(context.image_names)
        if per_image and self._found.is_our_export:
            listing.split = parse_split(path.split("/")[format_name == "yolo"])
        for entry in entries:
            self._qualify_name(entry, listing)
        self._found.listings.append(listing)
        self._found.problems += context.problems
        self._found.categories += context.categories if entries else []
        self._masks |= context.masks
        title = "A table for each image" if named_after_image and not format_.per_image else format_.title
        summary = self._summary(title if per_image else path, title, path)
        summary["images"] += len(entries)
        summary["notes"] = list(dict.fromkeys(summary["notes"] + context.notes))[:10]
        for kind in ("captions", "labels", "suggestions"):
            summary[kind] += sum(len(getattr(entry, kind)) for entry in entries)
        if not per_image:
            summary |= {
                "headers": context.headers[:200],
                "roles": context.roles,
                "other_kinds": context.other_kinds,
                "split": split_of_file(path),
            }

    def _qualify_name(self, entry: Entry, listing: AnnotationFile) -> None:
        """A file among images speaks of those, and never of a namesake in another folder."""
        folder = listing.file.rpartition("/")[0]
        if listing.holds_images:
            return
        if self._found.is_our_export and self._found.images and not listing.per_image:
            entry.folder = entry.split or listing.split
        elif self._found.is_our_export and entry.folder and not listing.per_image:
            entry.folder = ""  # the split's folder, which an export without images does not have
        elif not entry.name or "/" in entry.name or "\\" in entry.name:
            return
        elif not listing.per_image:
            if folder and folder in self._image_folders and not entry.folder:
                entry.name = f"{folder}/{entry.name}"
        else:
            home = next(
                (place for place in (entry.folder, folder) if place and place in self._image_folders), ""
            )
            folders = [home] if home else self._telling_folders(folder, entry.name)
            entry.name = "/".join(filter(None, [*folders, entry.name]))
            entry.folder = ""

    def _telling_folders(self, folder: str, name: str) -> list[str]:
        """Return the folders of a file that say which image it is about, and not what kind of file it is.

        Beside images/, any folder is of the second sort. Beside flight1/, flight2/ is of the first.
        """
        telling = [part for part in folder.split("/") if not (_GENERIC.search(part) or parse_split(part))]
        beside = [
            image_folder
            for image_folder in self._folders_by_stem.get(parse_name(name).stem, ())
            if _differs_only_in_kind(image_folder, folder)
        ]
        if len(beside) > 1:  # The split decides between them.
            return [part for part in telling if part in beside[0].split("/")]
        return beside or telling

    def _summary(self, key: str, title: str, path: str = "") -> dict[str, Any]:
        counts = dict.fromkeys(["files", "images", "captions", "labels", "suggestions"], 0)
        summary = self._summaries.setdefault(
            key, {"file": path or key, "format": title, "notes": [], **counts}
        )
        summary["files"] += 1
        return summary

    def _handle_unknown(self, unknown: list[SourceFile]) -> None:
        texts = [file for file in unknown if file.path.lower().endswith(TEXT_SUFFIXES)]
        sidecars = self._summaries.get(FORMATS["sidecars"].title)
        # Text files whose images have not come yet are captions if their neighbours are, or are all there is.
        are_captions = sidecars or (len(texts) > 1 and not self._found.images and not self._found.listings)
        for file in unknown:
            if are_captions and file.path.lower().endswith(TEXT_SUFFIXES):
                self._read(self._reading(file), "sidecars")
            elif not file.size:
                self._report(file, "The file is empty.")
            else:
                advice = _SAVE_AS.get(PurePosixPath(file.path).suffix.lower(), "")
                self._report(file, f"Not an image, or captions or labels in a known format. {advice}".strip())

    def _class_folders(self, outer_folder: str) -> None:
        """MADD keeps cut-out aircraft in crop/<class>/."""
        entries = []
        for file in self._found.images:
            folders = [outer_folder, *file.path.split("/")[:-1]]
            if len(folders) > 1 and folders[-2].lower() in ("crop", "crops"):
                entries.append(Entry(file.path, labels=(Box(folders[-1]),)))
        if entries:
            self._found.listings.append(AnnotationFile("", entries, per_image=True))
            self._summary("crop/", "A folder for each class").update(images=len(entries), labels=len(entries))

    def _report(self, file: SourceFile, message: str) -> None:
        self._found.problems.append(Problem(file.path, None, message))


def _differs_only_in_kind(image_folder: str, folder: str) -> bool:
    own = set(image_folder.split("/")) - set(folder.split("/"))
    return bool(own) and all(_GENERIC_FOR_IMAGES.search(part) or parse_split(part) for part in own)


def _stem(path: str) -> str:
    return parse_name(PurePosixPath(path).stem).stem
