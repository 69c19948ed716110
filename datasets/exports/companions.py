"""The other kinds of caption that an export holds: those of datasets with the same images."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from datasets.core.copies import relatives
from datasets.exports.contents import Contents
from datasets.models import Dataset, User
from datasets.releases.services import get_release
from datasets.snapshots.services import FrozenImage, read_snapshot, take_snapshot
from moco_common.errors import MocoError


def related_datasets(dataset: Dataset, slugs: Sequence[str], release: str) -> list[Dataset]:
    """Return the datasets that `--with` names. For a release, each must have one of the same version."""
    known = {other.slug: other for other in relatives(dataset)}
    for slug in slugs:
        if slug not in known:
            hint = f"These do: {', '.join(known)}." if known else "`moco derive` makes one that does."
            raise MocoError(f"No other dataset called {slug} has the images of {dataset.slug}. {hint}")
        if release and not known[slug].releases.filter(version__iexact=release).exists():
            raise MocoError(
                f"A release never changes, so {slug} needs a release {release} of its own. Make that first."
            )
    return [known[slug] for slug in slugs]


def require_every_kind_in_every_split(contents: Contents) -> None:
    """An imagefolder has no schema, and Hugging Face refuses one whose column is empty in a whole split."""
    kinds = {contents.details.slug: contents, **contents.companions}
    splits = {split for kind in kinds.values() for split in kind.counts}
    for slug, kind in kinds.items():
        if missing := sorted(splits - kind.counts.keys()):
            raise MocoError(
                f"{slug} has no captions in {missing[0]}, so Hugging Face could not load this as an "
                "imagefolder. Export it as Parquet, or leave that split out."
            )


class Companion(Contents):
    """Another dataset's captions, on the exported dataset's images with their ids, splits and metadata."""

    def __init__(self, main: Contents, other: Dataset, user: User | None) -> None:
        release = get_release(other, main.release.version) if main.release else None
        snapshot = release.snapshot if release else take_snapshot(dataset=other, user=user)
        self._main = main
        super().__init__(snapshot, replace(main.options, others=()), release)

    def frozen_images(self) -> Iterator[FrozenImage]:
        # Names are the same in both. Going by the main snapshot keeps an image in one split throughout.
        captions = {(image.name, image.sha256): image.captions for image in read_snapshot(self.snapshot)}
        for image in self._main.frozen_images():
            yield image._replace(captions=captions.get((image.name, image.sha256), []))
