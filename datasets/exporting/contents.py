"""The part of a snapshot that an export holds, and the dataset card that describes it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from datasets.exporting.ids import exported_id, high_ids, kept_id
from datasets.formats.records import ExportedCaption, ExportedImage
from datasets.models import Caption, Origin, Snapshot, Split
from datasets.snapshots.services import FrozenCaption, FrozenImage, read_snapshot


@dataclass(frozen=True)
class Options:
    format: str = "coco"
    splits: tuple[str, ...] = ()  # none means all
    approved_only: bool = False
    with_images: bool = False
    strip_location: bool = False
    model: str = ""  # whose suggestions a results export holds; none means each image's first


class Contents:
    """The counts and images of one export. It counts when created, and streams the images on request."""

    def __init__(self, snapshot: Snapshot, options: Options) -> None:
        self.snapshot, self.options = snapshot, options
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self.origins: Counter[str] = Counter()
        self.models: Counter[str] = Counter()
        self.images_left_out = 0
        self.licences: dict[tuple[str, ...], dict[str, Any]] = {}
        self._high_image_ids: set[int] = set()
        self._high_caption_ids: set[int] = set()
        for image in read_snapshot(snapshot):
            # Every split counts here, so that choosing splits does not change ids.
            self._high_image_ids |= high_ids([image.external_id])
            self._high_caption_ids |= high_ids(each.external_id for each in image.captions)
            self._add_licence(image)
            if not options.splits or image.split in options.splits:
                self._count(image)

    def images(self) -> Iterator[ExportedImage]:
        """Yield the images that have captions, since loaders and scorers fail on an image with none."""
        for image in read_snapshot(self.snapshot, self.options.splits or None):
            if captions := self._captions(image):
                exported = [
                    ExportedCaption(exported_id(each.id, each.external_id, self._high_caption_ids), each.text)
                    for each in captions
                ]
                fields = image.name, image.width, image.height, image.split, image.metadata
                yield ExportedImage(self.image_id(image), *fields, exported, image.sha256)

    def image_id(self, image: FrozenImage) -> int:
        return exported_id(image.id, image.external_id, self._high_image_ids)

    def licence_id(self, image: ExportedImage) -> int | None:
        key = _licence_key(image.metadata)
        return self.licences[key]["id"] if key else None

    def _captions(self, image: FrozenImage) -> list[FrozenCaption]:
        if self.options.approved_only:
            return [each for each in image.captions if each.status == Caption.Status.APPROVED]
        return image.captions

    def _count(self, image: FrozenImage) -> None:
        captions = self._captions(image)
        if not captions:
            self.images_left_out += 1
            return
        self.counts[image.split]["images"] += 1
        self.counts[image.split]["captions"] += len(captions)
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


def dataset_card(contents: Contents, format_title: str) -> str:
    """Return the export's README. It uses only frozen facts, so one snapshot always gives the same bytes."""
    snapshot, options = contents.snapshot, contents.options
    splits = [split for split in Split.values if split in contents.counts]
    origins = dict(Origin.choices)
    lines = ["---", "task_categories: [image-to-text]"]
    if options.format == "imagefolder":
        lines += ["configs:", "- config_name: default", "  data_files:"]
        lines += [f"  - {{split: {split}, path: '{split}/**'}}" for split in splits]
    lines += [
        "---",
        "",
        f"# {snapshot.dataset.slug}",
        "",
        f"{format_title}, exported by MOCO Studio from snapshot {snapshot.number} of "
        f"{snapshot.created_at.date().isoformat()} (`{snapshot.content_hash[:12]}`). "
        "`manifest.json` has each file's SHA-256.",
        "",
        "| Split | Images | Captions |",
        "|---|---:|---:|",
        *(f"| {s} | {contents.counts[s]['images']} | {contents.counts[s]['captions']} |" for s in splits),
        "",
        "| Origin | Captions |",
        "|---|---:|",
        *(
            f"| {origins.get(origin, origin)} | {count} |"
            for origin, count in sorted(contents.origins.items())
        ),
        "",
    ]
    facts = [
        (snapshot.dataset.synthetic, "The images are synthetic: a program drew them."),
        (options.approved_only, "Only captions that a reviewer approved are included."),
        (
            contents.images_left_out,
            f"Images left out for having no such caption: {contents.images_left_out}.",
        ),
        (snapshot.purged_images, f"Images purged since the snapshot was taken: {snapshot.purged_images}."),
        (options.with_images and options.strip_location, "Location and other metadata were removed."),
        (options.with_images and not options.strip_location, "Images are unchanged, with any GPS position."),
        (True, "Widths and heights are those of the upright image, after its EXIF orientation."),
    ]
    lines += [f"- {fact}" for applies, fact in facts if applies]
    for model, count in sorted(contents.models.items()):
        lines.append(
            f"- Captions that began as a suggestion of the model `{model.replace('`', '')}`: {count}."
        )
    return "\n".join(lines) + "\n"
