"""What a person can choose about an export, on the page, through the API and in `moco export`."""

from dataclasses import dataclass

from datasets.core.options import option
from datasets.models import Split
from datasets.snapshots.options import snapshot_option

# Each has a layout in `writers.py`.
FORMATS = (
    "coco",
    "karpathy",
    "imagefolder",
    "parquet",
    "llava",
    "csv",
    "sidecars",
    "coco-instances",
    "yolo",
    "coco-results",
)


@dataclass(frozen=True)
class Options:
    """What is written. An export's manifest records these."""

    format: str = option("coco", "Format", "By default, coco.", choices={name: name for name in FORMATS})
    splits: tuple[str, ...] = option(
        (), "Splits", "A split to export. By default, all.", name="split", choices=dict(Split.choices)
    )
    approved_only: bool = option(False, "Approved captions only")
    with_images: bool = option(False, "Include the images")
    strip_location: bool = option(
        True, "Remove positions from the images and their metadata", "This is the default.", in_form=False
    )
    others: tuple[str, ...] = option(
        (),
        "Other kinds of caption",
        "The slug of a dataset with the same images, whose captions are added.",
        name="with",
        metavar="OTHER",
        in_form=False,
    )
    model: str = option(
        "", "Model", "For COCO results: whose suggestions to write. By default, each image's first."
    )

    @property
    def holds_labels(self) -> bool:
        """Say whether the export holds labels, instead of captions."""
        return self.format in ("coco-instances", "yolo")


@dataclass(frozen=True)
class ExportParams:
    options: Options
    snapshot: int | None = snapshot_option()
    release: str = option(
        "", "Release", "The version of a release, in place of a snapshot.", metavar="VERSION"
    )
    out: str = ""  # a path, or "" for a download
