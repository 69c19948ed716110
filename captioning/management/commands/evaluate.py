from argparse import ArgumentParser
from typing import Any

from captioning.evaluation.command import ScoringCommand
from captioning.evaluation.options import EvaluationOptions
from captioning.evaluation.services import start_evaluation
from datasets.core.options import add_flags
from datasets.core.selectors import get_dataset_by_slug


class Command(ScoringCommand):
    help = "Score a model on a split, and add it to the Evaluation page."
    can_queue = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("dataset")
        add_flags(parser, EvaluationOptions, required=["model"], without=["name"])

    def run(self, **options: Any) -> dict[str, Any]:
        dataset = get_dataset_by_slug(options["dataset"])
        chosen = self.evaluation_options(options)
        return self.finish(start_evaluation(dataset=dataset, options=chosen, foreground=self.foreground))
