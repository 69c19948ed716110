"""Matches the image names in annotation files to image paths. An ambiguous name is never guessed."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote

from datasets.formats.records import Entry
from datasets.formats.values import has_image_suffix, parse_split
from moco_common.text import storable

_ADDRESS = re.compile(r"[a-z][a-z0-9+]+://", re.IGNORECASE)
_FROM_ELSEWHERE = re.compile(r"/|[A-Za-z]:/|\.\./|~/")
_SAME_SUFFIX = {"jpeg": "jpg", "jpe": "jpg", "tiff": "tif", "heif": "heic"}


class Name(NamedTuple):
    folders: tuple[str, ...]  # in lower case, like the stem and suffix
    stem: str
    suffix: str
    path: str  # as written
    foreign: bool  # a path on another machine, whose folders need not exist here


class Match(NamedTuple):
    paths: tuple[str, ...] = ()  # none if the image is missing, several if the name is ambiguous
    fit: tuple[bool, int, bool] = (False, 0, False)

    @property
    def is_loose(self) -> bool:
        """Return whether the names differ in their extension or leading zeros."""
        return not self.fit[0]


def parse_name(text: str) -> Name:
    is_address = bool(_ADDRESS.match(text))
    text = storable(unquote(text.split("?")[0])) if is_address else text.replace("\\", "/")
    parts = [part for part in text.split("/") if part not in ("", ".", "..")] or [""]
    *folders, last = (part.casefold() for part in parts)
    stem, _, suffix = last.rpartition(".") if has_image_suffix(last) else (last, "", "")
    foreign = is_address or bool(_FROM_ELSEWHERE.match(text))
    return Name(tuple(folders), stem, _SAME_SUFFIX.get(suffix, suffix), "/".join(parts), foreign)


class NameIndex:
    def __init__(self, paths: Iterable[str], outer_folder: str = "") -> None:
        """`outer_folder` is the name of the folder that the paths are relative to."""
        self._outer = outer_folder.casefold()
        self._paths = set(paths)

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in sorted(self._paths):
            found[_key(parse_name(path).stem)].append(path)
        return found

    def match_all(self, entries: Sequence[Entry], file: str, split: str = "") -> list[Match]:
        """Match the entries of the file at the path `file`. Those with no name are looked up by their id."""
        if not self._paths:
            return [Match()] * len(entries)
        base = file.rpartition("/")[0]
        matches = [self._match(entry, base, entry.split or split) for entry in entries]
        inexact = {
            match.paths[0] for match in matches if len(match.paths) == 1 and match.fit < (True, 5, False)
        }
        rivals: dict[str, list[int]] = defaultdict(list)
        for position, match in enumerate(matches):
            if len(match.paths) == 1 and match.paths[0] in inexact:
                rivals[match.paths[0]].append(position)
        self._drop_other_folders(entries, matches, rivals)
        for positions in rivals.values():
            if len(positions) > 1:
                _resolve_conflict(
                    entries, matches, [position for position in positions if matches[position].paths]
                )
        return matches

    def _match(self, entry: Entry, base: str, split: str) -> Match:
        written = entry.name or entry.id
        if (beside := f"{base}/{written}" if base else written) in self._paths and not entry.folder:
            return Match((beside,), (True, 6, True))
        name = parse_name(written)
        best = Match()
        candidates = self._by_stem.get(_key(name.stem), ())
        if len(candidates) > 20 and name.folders and not name.foreign:  # frame numbers recur in every folder
            parent = f"{name.folders[-1]}/"
            candidates = [path for path in candidates if parent in path.casefold() or "/" not in path]
        for path in candidates:
            candidate = parse_name(path)
            if place := _place(name, candidate, base, entry.folder, split):
                same_name = name.stem == candidate.stem and name.suffix in ("", candidate.suffix)
                fit = (same_name, place, path.endswith(name.path.rpartition("/")[2]))
                if fit > best.fit:
                    best = Match((path,), fit)
                elif fit == best.fit:
                    best = Match((*best.paths, path), fit)
        return best

    def _drop_other_folders(
        self, entries: Sequence[Entry], matches: list[Match], rivals: dict[str, list[int]]
    ) -> None:
        """With the folder 04 imported alone, 04/58.jpg is its 58.jpg, and 05/58.jpg is not."""
        above: dict[int, str] = {}
        for path, positions in rivals.items():
            for position in positions:
                if entries[position].name.replace("\\", "/").count("/") > path.count("/"):
                    folders = parse_name(entries[position].name).folders
                    if extra := folders[: max(len(folders) - path.count("/"), 0)]:
                        above[position] = extra[-1]
        if self._outer in above.values():
            for position, folder in above.items():
                if folder != self._outer:
                    matches[position] = Match()


def _key(stem: str) -> str:
    return stem.lstrip("0") if stem.isdigit() else stem  # spreadsheets drop leading zeros


def _place(name: Name, candidate: Name, base: str, hint: str, split: str) -> int:
    """How well the candidate's folders fit; 0 rules it out."""
    here = candidate.folders
    if hint and _ends_with(here, parse_name(f"{hint}/{name.path}").folders):
        return 7 if here == parse_name(f"{hint}/{name.path}").folders else 6
    if here == parse_name(f"{base}/{name.path}").folders or here == name.folders:
        return 5
    if split and here[1:] == name.folders and parse_split(here[0]) == split:
        return 5
    if _ends_with(here, name.folders) or _ends_with(name.folders, here):
        return 4 if split and split in map(parse_split, here) else 3
    if name.foreign:
        return 2 if here[-1:] == name.folders[-1:] else 1
    return 0


def _ends_with(folders: tuple[str, ...], end: tuple[str, ...]) -> bool:
    return not end or folders[-len(end) :] == end


def _resolve_conflict(entries: Sequence[Entry], matches: list[Match], positions: list[int]) -> None:
    """Several names led to one image. Unless they are spellings of one name, at most the best is right."""
    names = {position: parse_name(entries[position].name or entries[position].id) for position in positions}
    longest = max((name.folders for name in names.values()), key=len, default=())
    same_folders = all(_ends_with(longest, name.folders) for name in names.values())
    same_stem = len({name.stem for name in names.values()}) <= 1
    same_suffix = len({name.suffix for name in names.values()} - {""}) <= 1
    best = max((matches[position].fit for position in positions), default=None)
    has_own_place = best is not None and best[1] >= 5 and len({name.folders for name in names.values()}) > 1
    if same_folders and same_stem and same_suffix and not has_own_place:
        return
    winners = [position for position in positions if matches[position].fit == best]
    agreed = len({names[position].folders for position in winners}) == 1
    for position in positions:
        if position not in winners or not agreed:
            matches[position] = Match()
