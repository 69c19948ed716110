from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from captioning.models import TrainedModel
from captioning.training.adapters import write_adapter
from datasets.core.views import parse_id
from moco_common.errors import MocoError
from worker.commands import MocoCommand


class Command(MocoCommand):
    help = "Write a tuned vision-language model as a folder that peft loads."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("model", help="the model's id")
        parser.add_argument("out", type=Path, help="a new folder")

    def run(self, **options: Any) -> dict[str, Any]:
        model = TrainedModel.objects.filter(pk=parse_id(options["model"])).first()
        if model is None:
            raise MocoError(f"There is no model {options['model']!r}. A model's page shows its id.")
        write_adapter(model, options["out"])
        return {"model": model.pk, "folder": str(options["out"]), "base": model.config.encoder}

    def describe(self, result: dict[str, Any]) -> str:
        return f"Wrote {result['folder']}. Its README.md shows how to load it onto {result['base']}."
