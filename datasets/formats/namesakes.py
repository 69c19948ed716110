"""Finds the images that one name fits because different imports gave it, as two memory cards do."""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

from datasets.formats.matching import Match, NameIndex
from datasets.formats.records import Entry

_HASH_IN_NAME = re.compile(r"-([0-9a-f]{8}|[0-9a-f]{64})(?=\.[^./]*$|$)")


class KnownFile(NamedTuple):
    """An image or a clip that a dataset has."""

    name: str
    sha256: str
    batch_id: int | None


class Namesakes:
    def __init__(self, files: Collection[KnownFile]) -> None:
        self._files = files

    def widen(self, entry: Entry, match: Match) -> Match:
        """Add the files that the entry would fit as well, had they not been renamed or put in a folder."""
        if len(match.paths) != 1 or match.paths[0] not in self._rivals:
            return match
        rivals = [
            file.name
            for file in self._rivals[match.paths[0]]
            if NameIndex([_first_name(file)]).match_all([entry], "")[0].paths
        ]
        return match._replace(paths=(*match.paths, *rivals))

    @cached_property
    def _rivals(self) -> dict[str, list[KnownFile]]:
        """Map each name to the files of other imports whose path ends with it."""
        by_name = {file.name.casefold(): file for file in self._files}
        rivals = defaultdict(list)
        for file in self._files:
            parts = _first_name(file).casefold().split("/")
            for start in range(len(parts)):
                other = by_name.get("/".join(parts[start:]))
                if other and _could_be_confused(file, other):
                    rivals[other.name].append(file)
        return rivals


def _could_be_confused(one: KnownFile, other: KnownFile) -> bool:
    # The names of one import are as their owner laid them out, so a.jpg there is never sub/a.jpg.
    came_together = one.batch_id == other.batch_id and one.batch_id is not None
    return one.sha256 != other.sha256 and not came_together


def _first_name(file: KnownFile) -> str:
    """Return the name without the hash that an import adds when nothing else sets it apart."""
    return _HASH_IN_NAME.sub(lambda found: "" if file.sha256.startswith(found[1]) else found[0], file.name)
