from argparse import ArgumentParser
from itertools import groupby
from typing import Any

from django.db.models import Prefetch

from captioning.audit.jobs import start_audit
from datasets.audit.services import Kind, worklist
from datasets.core.selectors import get_dataset_by_slug
from datasets.models import Image
from moco_common.text import first_few
from worker.commands import MocoCommand

SHOWN = 3


class Command(MocoCommand):
    help = "Look for duplicates, leaks between splits, wrong captions, typos and poor images."
    can_queue = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("dataset")

    def run(self, **options: Any) -> dict[str, Any]:
        dataset = get_dataset_by_slug(options["dataset"])
        result = self.finish(start_audit(dataset=dataset, foreground=self.foreground))
        if not self.foreground:
            return result
        names = Prefetch("images", Image.objects.only("name").order_by("id"))
        findings = [
            {
                "kind": kind,
                "images": [image.name for image in finding.images.all()],
                "score": finding.score,
                "message": finding.message,
            }
            for kind in Kind.values
            for finding in worklist(dataset, kind).prefetch_related(names).iterator(2000)
        ]
        return {"findings": findings, "notes": result["notes"]}

    def describe(self, result: dict[str, Any]) -> str:
        lines = []
        for kind, group in groupby(result["findings"], lambda finding: finding["kind"]):
            findings = list(group)
            lines.append(f"{Kind(kind).label}: {len(findings):,}")
            for finding in findings[:SHOWN]:
                names = first_few(finding["images"], SHOWN)
                lines.append(f"  {names}: {finding['message']}")
        closing = (
            "The dataset's Audit page has them all, with their fixes." if lines else "Nothing was found."
        )
        return "\n".join([*lines, closing, *result["notes"]])
