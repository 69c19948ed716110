from argparse import ArgumentParser
from typing import Any

from captioning.studies.designs import DESIGNS
from captioning.studies.jobs import DEFAULT_SEEDS, start_study
from captioning.studies.tables import as_markdown
from captioning.training.arguments import add_setting_arguments
from datasets.core.selectors import get_dataset_by_slug
from worker.commands import MocoCommand


class Command(MocoCommand):
    help = "Rerun one of the papers' experiments. Started again, it keeps the runs it has."
    can_queue = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("dataset")
        parser.add_argument("name", choices=DESIGNS)
        parser.add_argument("--seeds", type=int, default=DEFAULT_SEEDS, help="runs for each row")
        add_setting_arguments(parser)

    def run(self, **options: Any) -> dict[str, Any]:
        job = start_study(
            dataset=get_dataset_by_slug(options["dataset"]),
            name=options["name"],
            preset=options["preset"],
            seeds=options["seeds"],
            changes=dict(options["set"]),
            foreground=self.foreground,
        )
        return self.finish(job)

    def describe(self, result: dict[str, Any]) -> str:
        notes = [f"{name} is unavailable: {reason}" for name, reason in result["unavailable"].items()]
        notes += [f"Warning: {warning}" for warning in result["warnings"]]
        scored = f"Scored on {result['images']:,} {result['split']} images."
        return "\n".join([scored, "", as_markdown(result["rows"]), "", *notes])
