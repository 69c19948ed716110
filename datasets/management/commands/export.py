from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from datasets.core.options import add_flags, read_options
from datasets.core.selectors import get_dataset_by_slug
from datasets.exports.jobs import start_export
from datasets.exports.options import ExportParams
from datasets.exports.removals import removal_lines
from worker.commands import MocoCommand


class Command(MocoCommand):
    help = "Write a dataset's captions or labels to a folder or a zip"
    can_queue = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("dataset")
        parser.add_argument("out", type=Path, help="a folder, or a name that ends in .zip")
        add_flags(parser, ExportParams)

    def run(self, **options: Any) -> dict[str, Any]:
        self._out = options["out"].resolve()
        dataset = get_dataset_by_slug(options["dataset"])
        params = read_options(ExportParams, options, out=str(self._out))
        return self.finish(start_export(dataset=dataset, params=params, foreground=self.foreground))

    def describe(self, result: dict[str, Any]) -> str:
        source = f"release {result['release']}" if result["release"] else f"snapshot {result['snapshot']}"
        lines = [f"Exported {source} to {self._out}"]
        for split, counts in result["splits"].items():
            unit = "labels" if "labels" in counts else "captions"
            lines.append(f"  {split}: {counts['images']:,} images, {counts[unit]:,} {unit}")
        lines += [f"  with {slug}: {count:,} captions" for slug, count in result["with"].items()]
        if result["images_left_out"]:
            lines.append(f"Images left out for having nothing to export: {result['images_left_out']:,}")
        return "\n".join([*lines, *removal_lines(result["removed"])])
