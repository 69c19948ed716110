from argparse import ArgumentParser
from typing import Any

from captioning.evaluation.command import ScoringCommand
from captioning.evaluation.services import start_evaluation
from datasets.core.selectors import get_dataset_by_slug
from datasets.models import Split
from datasets.snapshots.services import get_snapshot


class Command(ScoringCommand):
    help = "Score a model on a split, and put it on the leaderboard."
    can_queue = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("dataset")
        parser.add_argument("--model", required=True, help="a captioner's name or a model's id")
        parser.add_argument("--split", choices=Split.values, default=Split.TEST.value)
        parser.add_argument("--snapshot", type=int, help="default: the dataset as it is now")

    def run(self, **options: Any) -> dict[str, Any]:
        dataset, number = get_dataset_by_slug(options["dataset"]), options["snapshot"]
        job = start_evaluation(
            dataset=dataset,
            model=options["model"],
            split=options["split"],
            snapshot=None if number is None else get_snapshot(dataset, number),
            metrics=self.metrics(options),
            foreground=self.foreground,
        )
        return self.finish(job)
