"""Notices new images that are the same file as another of the dataset."""

from collections.abc import Iterable

from datasets.formats.namesakes import KnownFile
from datasets.imports.report import Report

NAMED = 10


class IdenticalFiles:
    def __init__(self, known: Iterable[KnownFile]) -> None:
        self._first_names = {image.sha256: image.name for image in known}
        self._twins: dict[str, str] = {}

    def add(self, name: str, sha256: str) -> None:
        if (first := self._first_names.setdefault(sha256, name)) != name:
            self._twins[name] = first

    def report_to(self, report: Report) -> None:
        report.counts["images_identical"] = len(self._twins)
        if not self._twins:
            return
        named = [f"{name} = {first}" for name, first in list(self._twins.items())[:NAMED]]
        if len(self._twins) > NAMED:
            named.append("and more that the audit lists")
        report.notes.append(
            f"Files that are identical to another: {len(self._twins):,} ({', '.join(named)}). "
            "The queue hands out only one of them, and a split keeps them together."
        )
