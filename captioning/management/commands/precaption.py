from argparse import ArgumentParser
from typing import Any

from captioning.captioners.registry import DEFAULT_CAPTIONER
from captioning.suggestions.jobs.precaption import start_precaption
from datasets.core.selectors import get_dataset_by_slug
from datasets.models import Split
from worker.commands import MocoCommand


class Command(MocoCommand):
    help = "Write suggestions for the images that still need captions."
    can_queue = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("dataset")
        parser.add_argument("--model", default=DEFAULT_CAPTIONER, help="a captioner's name or a model's id")
        parser.add_argument(
            "--split", choices=Split.values, default="", help="take every image of this split"
        )

    def run(self, **options: Any) -> dict[str, Any]:
        dataset = get_dataset_by_slug(options["dataset"])
        job = start_precaption(
            dataset=dataset, model=options["model"], split=options["split"], foreground=self.foreground
        )
        return self.finish(job)
