from argparse import ArgumentParser
from typing import Any

from datasets.core.options import add_flags, read_options
from datasets.core.selectors import get_dataset_by_slug
from datasets.splits.options import SplitOptions
from datasets.splits.services import split_dataset
from worker.commands import MocoCommand


class Command(MocoCommand):
    help = "Deal a dataset's images out to train, val and test"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("dataset")
        add_flags(parser, SplitOptions)

    def run(self, **options: Any) -> dict[str, Any]:
        if bool(options["ratios"]) == bool(options["counts"]):
            self.wrong_usage("Give either --ratios or --counts.")
        dataset = get_dataset_by_slug(options["dataset"])
        return split_dataset(dataset=dataset, options=read_options(SplitOptions, options))._asdict()

    def describe(self, result: dict[str, Any]) -> str:
        return "\n".join(
            [*(f"{split}: {count:,}" for split, count in result["splits"].items()), *result["notes"]]
        )
