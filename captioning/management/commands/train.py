from argparse import ArgumentParser
from typing import Any

from captioning.ml.registry import METHODS
from captioning.training.arguments import add_setting_arguments
from captioning.training.services.models import start_training
from datasets.core.selectors import get_dataset_by_slug
from worker.commands import MocoCommand


class Command(MocoCommand):
    help = "Train a captioning model. An interrupted run carries on when started again."
    can_queue = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("dataset")
        parser.add_argument("--method", choices=METHODS, required=True)
        add_setting_arguments(parser)

    def run(self, **options: Any) -> dict[str, Any]:
        job = start_training(
            dataset=get_dataset_by_slug(options["dataset"]),
            method=options["method"],
            preset=options["preset"],
            changes=dict(options["set"]),
            foreground=self.foreground,
        )
        return self.finish(job)

    def describe(self, result: dict[str, Any]) -> str:
        best = result["validation"]
        summary = f"Model {result['model']}: validation CIDEr {best['CIDEr']:.3f}, at epoch {best['epoch']}."
        return "\n".join([*(f"Warning: {warning}" for warning in result["warnings"]), summary])
