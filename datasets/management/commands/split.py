from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from typing import Any

from datasets.core.selectors import get_dataset_by_slug
from datasets.splits.services import SPLITS, split_dataset
from worker.commands import MocoCommand


def _sizes(number: Callable[[str], float]) -> Callable[[str], dict[str, float]]:
    def parse(text: str) -> dict[str, float]:
        try:
            return dict(zip(SPLITS, map(number, text.split(",")), strict=True))
        except ValueError:
            raise ArgumentTypeError("give three numbers, for train, val and test, such as 80,10,10") from None

    return parse


class Command(MocoCommand):
    help = "Deal a dataset's images out to train, val and test"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("dataset")
        sizes = parser.add_mutually_exclusive_group(required=True)
        sizes.add_argument("--ratios", type=_sizes(float), metavar="80,10,10")
        sizes.add_argument(
            "--counts", type=_sizes(int), metavar="13088,0,1000", help="the rest are unassigned"
        )
        parser.add_argument("--seed", type=int, default=0)
        parser.add_argument("--keep-folders", action="store_true", help="put each folder in one split")
        parser.add_argument(
            "--group-by", default="", metavar="NAME", help="put images that share this metadata in one split"
        )
        parser.add_argument(
            "--mix-clips", action="store_true", help="let a clip's frames go to different splits"
        )
        parser.add_argument("--only-unassigned", action="store_true", help="leave images that have a split")

    def run(self, **options: Any) -> dict[str, Any]:
        keys = ("ratios", "counts", "seed", "keep_folders", "group_by", "mix_clips", "only_unassigned")
        chosen = {key: options[key] for key in keys}
        return split_dataset(dataset=get_dataset_by_slug(options["dataset"]), **chosen)._asdict()

    def describe(self, result: dict[str, Any]) -> str:
        return "\n".join(
            [*(f"{split}: {count:,}" for split, count in result["splits"].items()), *result["notes"]]
        )
