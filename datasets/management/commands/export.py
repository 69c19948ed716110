from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from datasets.core.selectors import get_dataset_by_slug
from datasets.exporting.contents import Options
from datasets.exporting.jobs import start_export
from datasets.exporting.writers import LAYOUTS
from datasets.models import Split
from worker.commands import MocoCommand


class Command(MocoCommand):
    help = "Write a dataset's captions or labels to a folder or a zip"
    can_queue = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("dataset")
        parser.add_argument("out", type=Path, help="a folder, or a name that ends in .zip")
        parser.add_argument("--format", choices=list(LAYOUTS), default="coco")
        parser.add_argument("--snapshot", type=int, metavar="N", help="by default, one is taken now")
        parser.add_argument(
            "--split", action="append", choices=Split.values, help="only this one; repeatable"
        )
        parser.add_argument("--approved-only", action="store_true")
        parser.add_argument("--with-images", action="store_true")
        parser.add_argument(
            "--strip-location", action="store_true", help="remove GPS and other image metadata"
        )
        parser.add_argument("--model", default="", help="for coco-results: whose suggestions to write")

    def run(self, **options: Any) -> dict[str, Any]:
        self._out = options["out"].resolve()
        keys = ("format", "approved_only", "with_images", "strip_location", "model")
        splits = tuple(sorted(set(options["split"] or ())))
        chosen = Options(splits=splits, **{key: options[key] for key in keys})
        job = start_export(
            dataset=get_dataset_by_slug(options["dataset"]),
            options=chosen,
            snapshot=options["snapshot"],
            out=str(self._out),
            foreground=self.foreground,
        )
        return self.finish(job)

    def describe(self, result: dict[str, Any]) -> str:
        lines = [f"Exported snapshot {result['snapshot']} to {self._out}"]
        for split, counts in result["splits"].items():
            unit = "labels" if "labels" in counts else "captions"
            lines.append(f"  {split}: {counts['images']:,} images, {counts[unit]:,} {unit}")
        if result["images_left_out"]:
            lines.append(f"Images left out for having nothing to export: {result['images_left_out']:,}")
        return "\n".join(lines)
