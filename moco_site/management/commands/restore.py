from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from moco_site.backups import restore_backup
from worker.commands import MocoCommand


class Command(MocoCommand):
    help = "Fill an empty installation from a backup."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def run(self, **options: Any) -> dict[str, Any]:
        return restore_backup(options["file"])

    def describe(self, result: dict[str, Any]) -> str:
        text = super().describe({key: value for key, value in result.items() if key != "missing_files"})
        if missing := result["missing_files"]:
            text += f"\nWarning: this backup lacks {len(missing):,} files. `moco doctor` names them."
        return text
