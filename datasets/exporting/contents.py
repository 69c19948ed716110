"""The part of a snapshot that an export holds."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from datasets.exporting.categories import exported_categories
from datasets.exporting.ids import exported_id, high_ids, kept_id
from datasets.exporting.image_files import exported_name
from datasets.exporting.options import Options
from datasets.formats.records import Box, ExportedCaption, ExportedImage
from datasets.models import Caption, Image, Snapshot
from datasets.snapshots.services import FrozenCaption, FrozenImage, read_snapshot
from moco_common.english import class_key


class Contents:
    """The counts and images of one export. It counts when created, and streams the images on request."""

    def __init__(self, snapshot: Snapshot, options: Options) -> None:
        self.snapshot, self.options = snapshot, options
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self.origins: Counter[str] = Counter()
        self.models: Counter[str] = Counter()
        self.images_left_out = self.labels_left_out = self.words = 0
        self.vocabulary: set[str] = set()
        self.class_names: set[str] = set()
        self._spellings: dict[str, str] = {}  # the category's name for each of them, once all are known
        self.annotators: dict[int | None, int] = {None: 0}  # an anonymous number for each author
        self.licences: dict[tuple[str, ...], dict[str, Any]] = {}
        self._high_image_ids: set[int] = set()
        self._high_caption_ids: set[int] = set()
        for image in read_snapshot(snapshot):
            # Every split counts here, so that choosing splits does not change ids.
            self._high_image_ids |= high_ids([image.external_id])
            self._high_caption_ids |= high_ids(each.external_id for each in image.captions)
            self._add_licence(image)
            self.class_names.update(label.name for label in image.labels)
            for caption in image.captions:
                self.annotators.setdefault(caption.author_id, len(self.annotators))
            if not options.splits or image.split in options.splits:
                self._count(image)
        self.categories = exported_categories(snapshot, self.class_names)
        by_key = {class_key(category.name): category.name for category in self.categories}
        self._spellings = {name: by_key[class_key(name)] for name in self.class_names}

    def images(self) -> Iterator[ExportedImage]:
        """Yield the images that have something to export. Loaders fail on an image with no captions."""
        for image in read_snapshot(self.snapshot, self.options.splits or None):
            captions = [
                ExportedCaption(
                    exported_id(each.id, each.external_id, self._high_caption_ids),
                    each.text,
                    each.origin,
                    self.annotators[each.author_id],
                )
                for each in self._captions(image)
            ]
            labels = self._labels(image)
            if captions or labels or self._is_background(image):
                yield ExportedImage(
                    self.image_id(image),
                    exported_name(image.name, self.options.format),
                    image.width,
                    image.height,
                    image.split,
                    image.metadata,
                    captions,
                    image.sha256,
                    labels,
                )

    def image_id(self, image: FrozenImage) -> int:
        return exported_id(image.id, image.external_id, self._high_image_ids)

    def licence_id(self, image: ExportedImage) -> int | None:
        key = _licence_key(image.metadata)
        return self.licences[key]["id"] if key else None

    def _captions(self, image: FrozenImage) -> list[FrozenCaption]:
        if self.options.holds_labels:
            return []
        if self.options.approved_only:
            return [each for each in image.captions if each.status == Caption.Status.APPROVED]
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
        captions, labels = self._captions(image), self._labels(image)
        self.labels_left_out += self.options.holds_labels * (len(image.labels) - len(labels))
        if not (captions or labels or self._is_background(image)):
            self.images_left_out += 1
            return
        self.counts[image.split]["images"] += 1
        self.counts[image.split]["captions"] += len(captions)
        if labels:
            self.counts[image.split]["labels"] += len(labels)
        words = " ".join(caption.text for caption in captions).lower().split()
        self.words += len(words)
        self.vocabulary.update(words)
        for caption in captions:
            self.origins[caption.origin] += 1
            if caption.suggestion_model:
                self.models[caption.suggestion_model] += 1

    def _add_licence(self, image: FrozenImage) -> None:
        key = _licence_key(image.metadata)
        if key and key not in self.licences:
            used = {each["id"] for each in self.licences.values()}
            number = kept_id(key[0])
            if number is None or number in used:  # two imported files can number their licences alike
                number = max(used | {100}) + 1
            self.licences[key] = {"id": number, "name": key[1], "url": key[2]}


def _licence_key(metadata: dict[str, Any]) -> tuple[str, ...]:
    licence = metadata.get("license")
    return (licence["id"], licence["name"], licence["url"]) if licence else ()
