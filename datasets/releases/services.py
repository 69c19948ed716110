"""Releases: a snapshot with a version, notes and all that its exports say about the dataset."""

import re
from collections import Counter
from dataclasses import asdict, dataclass, fields

from datasets.models import Dataset, Release, User
from datasets.snapshots.changes import changes
from datasets.snapshots.services import take_snapshot
from moco_common.errors import Conflict, MocoError
from moco_common.text import storable
from worker.db.locks import named_lock

MAX_NOTES_LENGTH = 20_000
_VERSION = re.compile(r"[A-Za-z0-9][A-Za-z0-9._+-]{0,39}")


@dataclass(frozen=True)
class Details:
    """The settings that an export may quote. Releases store them, so a new field needs a default."""

    name: str
    slug: str
    description: str
    synthetic: bool
    licence: str
    authors: str
    citation: str
    collection_method: str
    guidelines: str
    language: str = ""
    style: str = "sentence"

    @classmethod
    def of(cls, dataset: Dataset) -> "Details":
        return cls(**{field.name: getattr(dataset, field.name) for field in fields(cls)})

    @property
    def author_names(self) -> list[str]:
        return [name for line in self.authors.splitlines() if (name := line.strip())]


def make_release(*, dataset: Dataset, version: str, notes: str = "", user: User | None = None) -> Release:
    """Freeze the dataset under a version. A repeat returns that release. Call it outside a transaction."""
    version = version.strip()
    notes = "\n".join(storable(notes).strip().splitlines())
    if not _VERSION.fullmatch(version):
        raise MocoError("A version has up to 40 letters, digits, dots and hyphens, as in 1.0 or 2025-spring.")
    if len(notes) > MAX_NOTES_LENGTH:
        raise MocoError(f"The notes have {len(notes):,} characters; the limit is {MAX_NOTES_LENGTH:,}.")
    if not dataset.images.filter(excluded=False).exists():
        raise MocoError(f"{dataset.name} has no images to release.")
    with named_lock(f"releases-{dataset.pk % 16}"):
        snapshot = take_snapshot(dataset=dataset, user=user)
        details = asdict(Details.of(dataset))
        if earlier := dataset.releases.filter(version__iexact=version).first():
            if (
                earlier.snapshot == snapshot
                and earlier.notes == notes
                and asdict(Details(**earlier.details)) == details
            ):
                return earlier
            raise Conflict(
                f"There is already a release {earlier.version}, and it never changes. Choose a new version."
            )
        release = Release(
            dataset=dataset, snapshot=snapshot, version=version, notes=notes, details=details, created_by=user
        )
        if previous := dataset.releases.first():
            counts = Counter(change.kind for change in changes(previous.snapshot, snapshot))
            counts.update(
                f"{name.replace('_', ' ')} changed"
                for name, value in details.items()
                if previous.details.get(name, value) != value
            )
            release.previous_version = previous.version
            release.changes = dict(counts)
        release.save()
    return release


def get_release(dataset: Dataset, version: str) -> Release:
    if release := dataset.releases.filter(version__iexact=version).first():
        return release
    known = ", ".join(dataset.releases.values_list("version", flat=True))
    hint = f"Its releases are: {known}." if known else "`moco release` makes one."
    raise MocoError(f"{dataset.slug} has no release {version}. {hint}")


def next_version(dataset: Dataset) -> str:
    """Suggest 1.0 at first, and then the latest version with its last number raised."""
    if (latest := dataset.releases.first()) is None:
        return "1.0"
    found = re.fullmatch(r"(.*?)(\d+)", latest.version)
    return f"{found[1]}{int(found[2]) + 1}" if found else ""
