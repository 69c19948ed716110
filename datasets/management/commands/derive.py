from argparse import ArgumentParser
from typing import Any

from datasets.core.options import add_flags, read_options
from datasets.core.selectors import get_dataset_by_slug
from datasets.derived.jobs import start_deriving
from datasets.derived.options import DeriveOptions
from worker.commands import MocoCommand


class Command(MocoCommand):
    help = "Make a dataset for another kind of caption of the same images, or bring it up to date"
    can_queue = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("source")
        parser.add_argument("new", help="the new dataset's slug")
        add_flags(parser, DeriveOptions)

    def run(self, **options: Any) -> dict[str, Any]:
        job = start_deriving(
            source=get_dataset_by_slug(options["source"]),
            slug=options["new"],
            options=read_options(DeriveOptions, options),
            foreground=self.foreground,
        )
        return self.finish(job)

    def describe(self, result: dict[str, Any]) -> str:
        return (
            f"{result['dataset']} has the {result['images']:,} images of {result['source']}. "
            f"New to it: {result['images_added']:,}."
        )
