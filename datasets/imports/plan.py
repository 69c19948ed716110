"""Decides which image each entry is about, what a new image is called, and which entries must wait."""

import hashlib
import json
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from datasets.exports.ids import OWN_IDS_FROM, id_key
from datasets.formats.clip_names import ClipIndex
from datasets.formats.matching import Match, NameIndex, parse_name
from datasets.formats.namesakes import KnownFile, Namesakes
from datasets.formats.records import NO_TEXTS, Box, Entry, SourceFile, Text, Texts
from datasets.formats.scanner import AnnotationFile, ScanResult
from datasets.formats.values import parse_split, without_suffix
from datasets.imports.report import Report
from datasets.models import Dataset, Split, WaitingEntry
from worker.db import bulk

SourcedEntry = tuple[AnnotationFile, Entry]
_STORED_FIELDS = [entry_field.name for entry_field in fields(Entry) if entry_field.name != "stored_id"]
_CLIP_CAPTIONS = "A caption of a whole clip need not be true of each frame, so it is a suggestion for them."


@dataclass(slots=True)
class PlannedImage:
    """A new or existing image, with the entries that were matched to it."""

    name: str
    file: SourceFile | None = None
    entries: list[SourcedEntry] = field(default_factory=list)


@dataclass
class Plan:
    targets: list[PlannedImage]
    missing: list[SourcedEntry]


class Planner:
    def __init__(
        self,
        scan: ScanResult,
        outer_folder: str,
        known: list[KnownFile],
        names_by_id: Mapping[int | str, str],
    ) -> None:
        self._scan = scan
        self._names_by_id = names_by_id
        self._files = {file.path: PlannedImage(file.path, file) for file in scan.images}
        self._known: dict[str, PlannedImage] = {}
        self._in_source = NameIndex(self._files, outer_folder)
        self._in_dataset = NameIndex(image.name for image in known)
        self._namesakes = Namesakes(known)
        self._new_clips = ClipIndex(KnownFile(path, "", 0) for path in self._files)
        self._known_clips = ClipIndex(known)
        self._roots: set[str] = set()
        self._has_imported_ids = any(isinstance(key, int) and key < OWN_IDS_FROM for key in names_by_id)

    def plan(self, waiting: list[AnnotationFile], report: Report) -> Plan:
        missing = []
        listings = [*waiting, *self._scan.listings]
        _name_by_ids(listings)
        for listing in listings:
            loose = []
            for entry, match, is_new in self._matches(listing):
                if len(match.paths) == 1:
                    self._attach(listing, entry, match.paths[0], is_new)
                    if match.is_loose:
                        loose.append((entry, match.paths[0]))
                elif match.paths:
                    report.problem(listing.file, entry.line, _ambiguity(entry, match.paths))
                elif not self._give_to_clip(listing, entry, report) and not listing.is_waiting:
                    missing.append((listing, entry))
            if loose:
                entry, path = loose[0]
                others = f", and {len(loose) - 1:,} more likewise" if len(loose) > 1 else ""
                message = (
                    f"No image is called {entry.name or entry.id}, so it was taken to be {path}{others}."
                )
                report.problem(listing.file, entry.line, message)
        self._shorten_names()
        return Plan([*self._files.values(), *self._known.values()], missing)

    def _matches(self, listing: AnnotationFile) -> Iterator[tuple[Entry, Match, bool]]:
        """Each entry with its match, and whether that is among the files being imported."""
        if listing.holds_images and self._files.keys() >= {entry.name for entry in listing.entries}:
            yield from ((entry, Match((entry.name,), (True, 0, True)), True) for entry in listing.entries)
            return
        # Our export without images gives whole names, which are relative to no folder of its own.
        has_whole_names = self._scan.is_our_export and not self._scan.images and not listing.per_image
        arguments = listing.entries, "" if has_whole_names else listing.file, listing.split
        new = self._in_source.match_all(*arguments)
        settled = listing.is_waiting or all(match.paths and not match.is_loose for match in new)
        known = [Match()] * len(new) if settled else self._in_dataset.match_all(*arguments)
        for entry, in_source, in_dataset in zip(listing.entries, new, known, strict=True):
            is_new = bool(in_source.paths) and not (in_source.is_loose and not in_dataset.is_loose)
            match = in_source if is_new else in_dataset
            if not (is_new or has_whole_names):
                match = self._namesakes.widen(entry, match)
            if (
                not entry.name
                and not listing.is_waiting
                and (name := self._names_by_id.get(id_key(entry.id)))
            ):
                # A results file holds ids by definition. A table's image_id may be a file's number.
                other = [path for path in match.paths if parse_name(path).stem != parse_name(name).stem]
                rivals = [] if entry.suggestions or match.is_loose else other
                match = Match((name, *rivals), (True, 0, True))
                is_new = False
            elif entry.suggestions and not entry.name and entry.id.isdigit() and self._has_imported_ids:
                match = Match()  # where ids are in use, 7 is not 7.jpg
            yield entry, match, is_new

    def _give_to_clip(self, listing: AnnotationFile, entry: Entry, report: Report) -> bool:
        """Give what is said of a whole clip to its frames, and say whether the entry names any clip."""
        index = self._new_clips
        clips = index.match(entry, listing.file)
        if not (clips or listing.is_waiting):
            index = self._known_clips
            clips = index.match(entry, listing.file)
        if len(clips) != 1:
            if clips:
                report.problem(listing.file, entry.line, _ambiguity(entry, clips))
            return bool(clips)
        if any(box.corners for box in entry.labels):
            message = f"The boxes on {clips[0]} name no frame, so only their classes were taken."
            report.problem(listing.file, entry.line, message)
        if entry.captions and _CLIP_CAPTIONS not in report.notes:
            report.notes.append(_CLIP_CAPTIONS)
        suggestions = (*(caption.text for caption in entry.captions), *entry.suggestions)
        classes = tuple(map(Box, dict.fromkeys(box.name for box in entry.labels)))
        targets = self._files if index is self._new_clips else self._known
        for frame in index.frames[clips[0]]:
            own = replace(
                entry, name=frame, id="", captions=NO_TEXTS, suggestions=suggestions, labels=classes
            )
            targets.setdefault(frame, PlannedImage(frame)).entries.append((listing, own))
        return True

    def _attach(self, listing: AnnotationFile, entry: Entry, path: str, is_new: bool) -> None:
        target = self._files[path] if is_new else self._known.setdefault(path, PlannedImage(path))
        target.entries.append((listing, entry))
        if is_new and not listing.per_image:
            name = parse_name(entry.name)
            folders = path.split("/")[:-1]
            depth = 0 if name.foreign else len(name.folders)
            if depth and name.path.startswith(f"{listing.file.rpartition('/')[0]}/"):
                depth -= listing.file.count("/")  # the scanner put the file's own folder in front
            self._roots.add("".join(f"{folder}/" for folder in folders[: max(len(folders) - depth, 0)]))

    def _shorten_names(self) -> None:
        """Call images what the annotations call them: 04/58.JPG, not images/04/58.JPG."""
        common = posixpath.commonpath(list(self._roots) or [""])
        roots = {root for root in self._roots if parse_split(root[:-1].rpartition("/")[2])}
        roots |= {f"{common}/"} if common else set()
        if self._scan.is_our_export and not any(listing.holds_images for listing in self._scan.listings):
            roots = {f"{parent}{split}/" for split in Split.values for parent in ("", "images/")}
        longest_first = sorted(roots, key=len, reverse=True)
        short = {
            path: path.removeprefix(next((root for root in longest_first if path.startswith(root)), ""))
            for path in self._files
        }
        uses = Counter(short.values())
        unshortened = {path for path, name in short.items() if uses[name] > 1}
        for path, name in short.items():
            if uses[name] == 1 and name not in unshortened:
                self._files[path].name = name


def _name_by_ids(listings: list[AnnotationFile]) -> None:
    """An entry that has only an id takes the name that another file gives that id."""
    nameless = [entry for listing in listings for entry in listing.entries if not entry.name]
    if not nameless:
        return
    names: dict[int | str, set[str]] = {id_key(entry.id): set() for entry in nameless}
    for listing in listings:
        for entry in listing.entries:
            if entry.name and entry.id and id_key(entry.id) in names:
                names[id_key(entry.id)].add(entry.name)
    for entry in nameless:
        if len(found := names[id_key(entry.id)]) == 1:
            entry.name = next(iter(found))


def _ambiguity(entry: Entry, paths: Sequence[str]) -> str:
    listed = " or ".join([*paths[:4], "others"] if len(paths) > 4 else paths)
    return (
        f"{entry.name or entry.id} could be {listed}, so it was left out. "
        "Write its folder and extension, or import this file together with only its own images."
    )


class NameResolver:
    def __init__(
        self, known: Iterable[tuple[str, str]], targets: list[PlannedImage], outer_folder: str
    ) -> None:
        """`known` holds the dataset's (name, hash) pairs."""
        self._hashes = dict(known)
        self._outer = outer_folder
        planned = {target.name for target in targets if target.file}
        # An earlier import may have started a folder higher or lower than this one.
        self._unclaimed: dict[str, list[str]] = defaultdict(list)
        for name, sha256 in self._hashes.items():
            if planned and name not in planned:
                self._unclaimed[sha256].append(name)

    def known(self, name: str, path: str, sha256: str) -> str | None:
        """Return the name under which the dataset already has this file, or None."""
        for candidate in self._candidates(name, path, sha256):
            if self._hashes.get(candidate) == sha256:
                return candidate
        for other in self._unclaimed.get(sha256, ()):
            if f"/{path}".endswith(f"/{other}") or other.endswith(f"/{name}"):
                self._unclaimed[sha256].remove(other)
                return other
        return None

    def take(self, name: str, path: str, sha256: str) -> str:
        free = next(
            candidate for candidate in self._candidates(name, path, sha256) if candidate not in self._hashes
        )
        self._hashes[free] = sha256
        return free

    def _candidates(self, name: str, path: str, sha256: str) -> Iterator[str]:
        yield from (name, path)
        if self._outer:
            yield f"{self._outer}/{path}"
        stem = without_suffix(name)
        for length in (8, 64):
            yield f"{stem}-{sha256[:length]}{name.removeprefix(stem)}"


def load_pending(slug: str) -> list[AnnotationFile]:
    listings: dict[tuple[str, int], AnnotationFile] = {}
    rows = WaitingEntry.objects.filter(dataset__slug=slug).order_by("id")
    for pk, file, job_id, text in rows.values_list("id", "file", "job_id", "entry").iterator(2000):
        entry = Entry(**json.loads(text), stored_id=pk)
        entry.captions = Texts.of(map(Text._make, entry.captions))
        entry.suggestions = tuple(entry.suggestions)
        entry.size = (entry.size[0], entry.size[1]) if entry.size else None
        entry.labels = tuple(
            Box(name, corners and tuple(corners), *rest) for name, corners, *rest in entry.labels
        )
        listings.setdefault((file, job_id), AnnotationFile(file, [], is_waiting=True)).entries.append(entry)
    return list(listings.values())


def entry_content(listing: AnnotationFile, entry: Entry) -> dict[str, Any]:
    """Return an entry as JSON values that stand without its file."""
    content = {name: getattr(entry, name) for name in _STORED_FIELDS}
    return content | {"split": entry.split or listing.split, "captions": list(entry.captions)}


def should_wait(content: Mapping[str, Any]) -> bool:
    """Say whether an entry tells enough about a missing image to be kept for it."""
    return any(content[name] for name in ("captions", "labels", "suggestions", "is_background", "split"))


def save_pending(*, dataset: Dataset, entries: Sequence[tuple[str, dict[str, Any]]], job_id: int) -> int:
    """Keep (file, content) pairs for their images, once each. Return how many are new. Use a transaction."""
    rows = {}
    for file, content in entries:
        digest = hashlib.sha256(json.dumps([file, content | {"line": 0}]).encode()).hexdigest()
        rows[digest] = (dataset.pk, file, job_id, digest, json.dumps(content))
    brought_again = []
    for known in dataset.waiting.filter(digest__in=list(rows)).defer("entry"):
        del rows[known.digest]
        if job_id not in (known.job_id, *known.later_jobs):
            brought_again.append((json.dumps([*known.later_jobs, job_id]), known.pk))
    bulk.update_rows(WaitingEntry, ["later_jobs"], brought_again)
    bulk.insert_rows(WaitingEntry, ["dataset_id", "file", "job_id", "digest", "entry"], list(rows.values()))
    return len(rows)
