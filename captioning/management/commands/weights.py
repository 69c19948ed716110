from argparse import ArgumentParser
from typing import Any

from captioning.embeddings.weights import use_revision
from captioning.models import WeightsRevision
from worker.commands import MocoCommand


class Command(MocoCommand):
    help = "List the revision of each pretrained model that the workers use, or change one."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--use",
            nargs=2,
            metavar=("MODEL", "REVISION"),
            help="a commit, or main for the newest. Stop the workers first. Cached vectors are made again",
        )

    def run(self, **options: Any) -> dict[str, Any]:
        if options["use"]:
            name, revision = options["use"]
            use_revision(name=name, revision=revision)
        return {"revisions": dict(WeightsRevision.objects.order_by("name").values_list("name", "revision"))}

    def describe(self, result: dict[str, Any]) -> str:
        lines = [f"{revision}  {name}" for name, revision in result["revisions"].items()]
        return "\n".join(lines) or "No model from the hub has been used yet."
