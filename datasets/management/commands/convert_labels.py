from argparse import ArgumentParser
from typing import Any

from datasets.core.selectors import get_dataset_by_slug
from datasets.labels.jobs import COUNTS, start_conversion
from worker.commands import MocoCommand


class Command(MocoCommand):
    help = "Give each labelled image a caption from the dataset's template"
    can_queue = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("dataset")
        parser.add_argument(
            "--as-suggestions", action="store_true", help="for people to enrich in the editor"
        )
        parser.add_argument(
            "--dry-run", action="store_true", help="report what would happen, and change nothing"
        )

    def run(self, **options: Any) -> dict[str, Any]:
        self._dry_run = options["dry_run"]
        job = start_conversion(
            dataset=get_dataset_by_slug(options["dataset"]),
            as_suggestions=options["as_suggestions"],
            dry_run=self._dry_run,
            foreground=self.foreground,
        )
        return self.finish(job)

    def describe(self, result: dict[str, Any]) -> str:
        lines = ["Dry run: nothing was changed."] if self._dry_run else []
        shown = [name for name in COUNTS if result[name] or name == "captions_added"]
        lines += [f"{name.replace('_', ' ').capitalize()}: {result[name]:,}" for name in shown]
        if result["unknown_classes"]:
            lines.append(f"Not in the name table, so used as written: {', '.join(result['unknown_classes'])}")
        return "\n".join(lines + result["problems"])
