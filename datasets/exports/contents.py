"""The part of a snapshot that an export holds."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from datasets.core.redactions import all_hidden_regions
from datasets.core.spelling import dictionary
from datasets.core.storage import read_image
from datasets.exports.categories import exported_categories
from datasets.exports.ids import exported_id, high_ids, kept_id
from datasets.exports.image_files import exported_file, exported_name
from datasets.exports.options import Options
from datasets.formats.positions import is_position, without_positions
from datasets.formats.records import Box, ExportedCaption, ExportedImage
from datasets.models import Caption, Dataset, Image, Release, Snapshot
from datasets.releases.services import Details
from datasets.snapshots.services import FrozenCaption, FrozenImage, read_snapshot
from moco_common.english import class_key, whole_words
from moco_common.errors import MocoError
from moco_common.languages import count_words

MIN_ENGLISH_VOCABULARY = 0.8
MAX_WAITING_TOKENS = 10_000  # In a script without spaces, every caption is a new token.


class Contents:
    """The counts and images of one export. It counts when created, and streams the images on request."""

    def __init__(self, snapshot: Snapshot, options: Options, release: Release | None = None) -> None:
        self.snapshot = snapshot
        self.options = options
        self.release = release
        # Writers take the settings from here and never from the dataset, so that a release stays as it was.
        self.details = Details(**release.details) if release else Details.of(snapshot.dataset)
        self._by_spaces = Dataset(
            language=self.details.language, style=self.details.style
        ).has_a_space_between_words
        self.date = (release or snapshot).created_at.date()
        self.guideline_versions: Counter[int] = Counter()
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self.origins: Counter[str] = Counter()
        self.models: Counter[str] = Counter()
        self.images_left_out = self.labels_left_out = self.words = 0
        self.vocabulary: set[str] = set()
        self._tokens: set[str] = set()  # what stands between spaces, until its words are in the vocabulary
        self.class_names: set[str] = set()
        self._spellings: dict[str, str] = {}  # the category's name for each of them, once all are known
        self.annotators: dict[int | None, int] = {None: 0}  # an anonymous number for each author
        self.licences: dict[tuple[str, ...], dict[str, Any]] = {}
        self.regions = all_hidden_regions(snapshot.dataset)  # as they are now, whatever the snapshot's age
        # These count images. The last two grow as the images are written.
        self.removed_columns: Counter[str] = Counter()
        self.removed_from_files: Counter[str] = Counter()
        self.images_with_hidden_regions = 0
        self.companions: dict[str, Contents] = {}  # by slug
        self._high_image_ids: set[int] = set()
        self._high_caption_ids: set[int] = set()
        for image in self.frozen_images():
            # Every split counts here, so that choosing splits does not change ids.
            self._high_image_ids |= high_ids([image.external_id])
            self._high_caption_ids |= high_ids(caption.external_id for caption in image.captions)
            self._add_licence(image)
            self.class_names.update(label.name for label in image.labels)
            for caption in image.captions:
                self.annotators.setdefault(caption.author_id, len(self.annotators))
            if not options.splits or image.split in options.splits:
                self._count(image)
        self._update_vocabulary()
        self.categories = exported_categories(snapshot, self.class_names)
        by_key = {class_key(category.name): category.name for category in self.categories}
        self._spellings = {name: by_key[class_key(name)] for name in self.class_names}

    def frozen_images(self) -> Iterator[FrozenImage]:
        return read_snapshot(self.snapshot)

    @property
    def language(self) -> str:
        """The captions' language. Where none is stated, it is English if their words are, and else empty."""
        if self.details.language:
            return self.details.language
        known = sum(word in dictionary() for word in self.vocabulary)
        return (
            "en" if "a" in self.vocabulary and known >= MIN_ENGLISH_VOCABULARY * len(self.vocabulary) else ""
        )

    @property
    def languages(self) -> list[str]:
        """The known languages of all its kinds of caption. One kind alone has only what is stated."""
        if self.companions:
            codes = [kind.language for kind in (self, *self.companions.values())]
        else:
            codes = [self.details.language]
        return list(dict.fromkeys(filter(None, codes)))

    def add_companion(self, other: "Contents") -> None:
        self.companions[other.snapshot.dataset.slug] = other

    def count_all_kinds(self) -> None:
        """For a table with a row for each image, also count those that only a companion has captions of."""
        sizes = Counter(image.split for image in self.images_of_all_kinds())
        self.images_left_out -= sizes.total() - sum(own["images"] for own in self.counts.values())
        for split, size in sizes.items():
            self.counts[split].update(images=size - self.counts[split]["images"], captions=0)

    def images_of_all_kinds(self) -> Iterator[ExportedImage]:
        """Yield the images that have anything to export here or in a companion, with the captions of each."""
        others = [companion.every_image() for companion in self.companions.values()]
        for image, *twins in zip(self.every_image(), *others, strict=True):
            captions = {slug: twin.captions for slug, twin in zip(self.companions, twins, strict=True)}
            if self._has_content(image) or any(captions.values()):
                yield image._replace(other_captions=captions)

    def images(self) -> Iterator[ExportedImage]:
        """Yield the images that have something to export. Loaders fail on an image with no captions."""
        return filter(self._has_content, self.every_image())

    def _has_content(self, image: ExportedImage) -> bool:
        return bool(image.captions or image.labels or image.is_background)

    def every_image(self) -> Iterator[ExportedImage]:
        for image in self.frozen_images():
            if self.options.splits and image.split not in self.options.splits:
                continue
            captions = [
                ExportedCaption(
                    exported_id(caption.id, caption.external_id, self._high_caption_ids),
                    caption.text,
                    caption.origin,
                    self.annotators[caption.author_id],
                )
                for caption in self._captions(image)
            ]
            yield ExportedImage(
                self.image_id(image),
                exported_name(image.name, self.options.format),
                image.width,
                image.height,
                image.split,
                self._metadata(image)[0],
                captions,
                image.sha256,
                self._labels(image),
                self._is_background(image),
            )

    def image_bytes(self, image: ExportedImage) -> bytes:
        """Return an image's file as it leaves. No writer may read it another way."""
        regions = self.regions.get(image.sha256, [])
        options = self.options
        try:
            original = read_image(image.sha256)
            data, removed = exported_file(
                original, options.format, regions, strip_location=options.strip_location
            )
        except MocoError as error:
            raise MocoError(f"{image.name}: {error}") from error
        self.removed_from_files.update(removed)
        if regions:
            self.images_with_hidden_regions += 1
        return data

    def removed(self) -> dict[str, Any]:
        """Return what was kept from leaving, with numbers of images. Ask once the export is written."""
        return {
            "columns": dict(sorted(self.removed_columns.items())),
            "from_images": dict(sorted(self.removed_from_files.items())),
            "images_with_hidden_regions": self.images_with_hidden_regions,
        }

    def guidelines(self) -> list[tuple[str, str]]:
        """Return a heading and a text for each version that the captions were written under, newest first."""
        counts = self.guideline_versions
        versions = self.snapshot.dataset.guideline_versions.filter(number__in=list(counts))
        written_under = [
            (
                f"Guidelines for annotators, version {version.number} (captions: {counts[version.number]})",
                version.text,
            )
            for version in versions
        ]
        return written_under or [("Guidelines for annotators", self.details.guidelines)]

    def image_id(self, image: FrozenImage) -> int:
        return exported_id(image.id, image.external_id, self._high_image_ids)

    def licence_id(self, image: ExportedImage) -> int | None:
        key = _licence_key(image.metadata)
        return self.licences[key]["id"] if key else None

    def _metadata(self, image: FrozenImage) -> tuple[dict[str, Any], list[str]]:
        """Return the metadata that leaves, and the names that lost a position."""
        if not (image.metadata and self.options.strip_location):
            return image.metadata, []
        fields, names = without_positions(image.metadata.get("fields", {}))
        carried = [
            name
            for name, value in image.metadata.items()
            if isinstance(value, str) and is_position("", value)
        ]
        kept = {name: value for name, value in image.metadata.items() if name not in carried}
        return kept | {"fields": fields}, names + carried

    def _captions(self, image: FrozenImage) -> list[FrozenCaption]:
        if self.options.holds_labels:
            return []
        if self.options.approved_only:
            return [caption for caption in image.captions if caption.status == Caption.Status.APPROVED]
        return image.captions

    def _labels(self, image: FrozenImage) -> list[Box]:
        if not self.options.holds_labels:
            return []
        boxes = []
        for name, *sides, is_crowd in image.labels:
            corners = tuple(side for side in sides if side is not None)
            boxes.append(Box(self._spellings.get(name, name), corners or None, is_crowd=is_crowd))
        if self.options.format == "yolo":  # It has no way to say either.
            return [box for box in boxes if box.corners and not box.is_crowd]
        return boxes

    def _is_background(self, image: FrozenImage) -> bool:
        """An image that is merely unlabelled would teach a detector that what it shows is nothing."""
        return self.options.holds_labels and not image.labels and Image.BACKGROUND in image.metadata

    def _count(self, image: FrozenImage) -> None:
        captions = self._captions(image)
        labels = self._labels(image)
        if self.options.holds_labels:
            self.labels_left_out += len(image.labels) - len(labels)
        if not (captions or labels or self._is_background(image)):
            self.images_left_out += 1
            return
        self.removed_columns.update(self._metadata(image)[1])
        self.counts[image.split]["images"] += 1
        self.counts[image.split]["captions"] += len(captions)
        if labels:
            self.counts[image.split]["labels"] += len(labels)
        for caption in captions:
            self._tokens.update(caption.text.split())
            # This is how Statistics and the grid count a length.
            self.words += caption.text.count(" ") + 1 if self._by_spaces else count_words(caption.text)
            if caption.guidelines_version:
                self.guideline_versions[caption.guidelines_version] += 1
            self.origins[caption.origin] += 1
            if caption.suggestion_model:
                self.models[caption.suggestion_model] += 1
        if len(self._tokens) > MAX_WAITING_TOKENS:
            self._update_vocabulary()

    def _update_vocabulary(self) -> None:
        """Finding words is slow, so it is done for the different tokens of many captions at once."""
        for token in self._tokens:
            self.vocabulary.update(whole_words(token))
        self._tokens.clear()

    def _add_licence(self, image: FrozenImage) -> None:
        key = _licence_key(image.metadata)
        if key and key not in self.licences:
            used = {licence["id"] for licence in self.licences.values()}
            number = kept_id(key[0])
            if number is None or number in used:  # two imported files can number their licences alike
                number = max(used | {100}) + 1
            self.licences[key] = {"id": number, "name": key[1], "url": key[2]}


def _licence_key(metadata: dict[str, Any]) -> tuple[str, ...]:
    licence = metadata.get("license")
    return (licence["id"], licence["name"], licence["url"]) if licence else ()
