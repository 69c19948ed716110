from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from captioning.evaluation.command import ScoringCommand
from captioning.evaluation.options import EvaluationOptions
from captioning.evaluation.report import few_images_warning, java_options, summary
from captioning.evaluation.services import start_evaluation
from captioning.metrics import SCORER_VERSION, align_results, read_references, read_results, score_captions
from datasets.core.options import add_flags
from datasets.models import Dataset
from moco_common.errors import MocoError
from worker.db.connection import migrate_if_needed


class Command(ScoringCommand):
    help = "Score a COCO results file."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("results", type=Path)
        parser.add_argument(
            "references", help="a COCO captions file, or a dataset, whose Evaluation page then shows it"
        )
        add_flags(parser, EvaluationOptions, without=["model"])

    def run(self, **options: Any) -> dict[str, Any]:
        chosen = self.evaluation_options(options)
        path = options["results"]
        references = Path(options["references"])
        content = path.read_bytes()
        results = read_results(content, name=path.name)
        if not references.is_file():
            dataset = _dataset(options["references"])
            job = start_evaluation(
                dataset=dataset, options=chosen, results=(path.name, content), foreground=True
            )
            return self.finish(job)
        aligned = align_results(results, read_references(references.read_bytes(), name=references.name))
        return {
            **summary(
                score_captions(aligned.candidates, aligned.references, chosen.metrics, java=java_options())
            ),
            "images": len(aligned.image_ids),
            "warnings": aligned.warnings + few_images_warning(len(aligned.image_ids)),
            "image_ids": {"missing": aligned.missing, "extra": aligned.extra, "repeated": aligned.repeated},
            "scorer_version": SCORER_VERSION,
        }


def _dataset(slug: str) -> Dataset:
    migrate_if_needed()
    if dataset := Dataset.objects.filter(slug=slug).first():
        return dataset
    raise MocoError(f"{slug} is neither a file nor a dataset.")
