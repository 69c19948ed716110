from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from moco_site.backups import make_backup
from worker.commands import MocoCommand


class Command(MocoCommand):
    help = "Write everything to one file. People can go on working."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--allow-missing", action="store_true", help="write it although files are lost")

    def run(self, **options: Any) -> dict[str, Any]:
        return make_backup(options["file"], allow_missing=options["allow_missing"])

    def describe(self, result: dict[str, Any]) -> str:
        text = f"Wrote {result['file']}: {result['bytes'] / 1e6:,.1f} MB, with {result['files']:,} files."
        if missing := result["missing_files"]:
            text += f"\nWarning: {len(missing):,} files are missing from storage. `moco doctor` names them."
        return text
