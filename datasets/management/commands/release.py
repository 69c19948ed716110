from argparse import ArgumentParser
from typing import Any

from datasets.core.selectors import get_dataset_by_slug
from datasets.releases.services import make_release
from worker.commands import MocoCommand


class Command(MocoCommand):
    help = "Freeze a dataset, with all that its card says, under a version"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("dataset")
        parser.add_argument("release", metavar="version", help="such as 1.0")
        parser.add_argument("--notes", default="", metavar="TEXT", help="what is new, for the card")

    def run(self, **options: Any) -> dict[str, Any]:
        dataset = get_dataset_by_slug(options["dataset"])
        release = make_release(dataset=dataset, version=options["release"], notes=options["notes"])
        return {"version": release.version, "snapshot": release.snapshot.number, "changes": release.changes}

    def describe(self, result: dict[str, Any]) -> str:
        lines = [f"Released version {result['version']}, from snapshot {result['snapshot']}."]
        return "\n".join([*lines, *(f"  {kind}: {count:,}" for kind, count in result["changes"].items())])
