"""Tells an image that the dataset already has from another image of the same name."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from datasets.formats.values import without_suffix
from datasets.importing.plan import PlannedImage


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
        free = next(each for each in self._candidates(name, path, sha256) if each not in self._hashes)
        self._hashes[free] = sha256
        return free

    def _candidates(self, name: str, path: str, sha256: str) -> Iterator[str]:
        yield from (name, path)
        if self._outer:
            yield f"{self._outer}/{path}"
        stem = without_suffix(name)
        for length in (8, 64):
            yield f"{stem}-{sha256[:length]}{name.removeprefix(stem)}"
