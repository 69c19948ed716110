import json
import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from datasets.core.options import add_flags, read_options
from datasets.imports.jobs import start_import
from datasets.imports.options import ImportParams
from datasets.imports.report import COUNTS, problem_line
from moco_common.errors import MocoError
from worker.commands import MocoCommand

PROBLEMS_SHOWN = 50


class Command(MocoCommand):
    help = "Import images, clips, captions and labels from a file, a folder or a zip"
    can_queue = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("dataset", help="its slug; a new one is created")
        parser.add_argument("path", type=Path)
        parser.add_argument("--images", type=Path, metavar="DIR", help="where the images are, if not in PATH")
        add_flags(parser, ImportParams)

    def run(self, **options: Any) -> dict[str, Any]:
        self._dry_run = options["dry_run"]
        path = str(options["path"].resolve())
        images = str(options["images"].resolve()) if options["images"] else ""
        params = read_options(ImportParams, options, path=path, images=images)
        try:
            params.options.column_roles()
        except MocoError as error:
            self.wrong_usage(str(error))
        job = start_import(slug=options["dataset"], params=params, foreground=self.foreground)
        try:
            return self.finish(job)
        except MocoError as error:
            if not (options["json"] and "report" in job.state):
                raise
            self.stdout.write(json.dumps({"error": str(error), **job.state["report"]}))
            self.stderr.write(f"Error: {error}")
            sys.exit(1)

    def describe(self, result: dict[str, Any]) -> str:
        lines = ["Dry run: nothing was changed."] if self._dry_run else []
        for found in result["recognised"]:
            files = found["file"] if found["files"] == 1 else f"{found['files']:,} files"
            roles = [
                f"{role} = {', '.join(names)}." for role, names in found.get("roles", {}).items() if names
            ]
            split = f", {found['split']} by its name" if found.get("split") else ""
            lines.append(" ".join([f"{files}: {found['format']}{split}.", *roles, *found["notes"]]))
        shown = [name for name in COUNTS if result[name] or name in COUNTS[:2]]
        lines += [f"{name.replace('_', ' ').capitalize()}: {result[name]:,}" for name in shown]
        lines += result["notes"]
        if count := result["problem_count"]:
            hint = " (--json lists more)" if count > PROBLEMS_SHOWN else ""
            lines.append(f"Problems: {count:,}{hint}")
            lines += [f"  {problem_line(problem)}" for problem in result["problems"][:PROBLEMS_SHOWN]]
        return "\n".join(lines)
