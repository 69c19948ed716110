import json
import sys
from argparse import ArgumentParser
from collections import defaultdict
from pathlib import Path
from typing import Any

from datasets.formats.columns import CHOICES
from datasets.formats.detection import FORMATS
from datasets.formats.video import DEFAULT_INTERVAL
from datasets.importing.jobs import start_import
from datasets.importing.report import COUNTS, problem_line
from datasets.models import Split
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
        parser.add_argument("--split", choices=Split.values, help="put what is imported in this split")
        parser.add_argument(
            "--format", choices=list(FORMATS), help="instead of recognising it from the content"
        )
        parser.add_argument(
            "--column",
            action="append",
            default=[],
            metavar="ROLE=NAME",
            help=f"say which column of a table is the {', '.join(CHOICES)}",
        )
        parser.add_argument(
            "--encoding", default="", help="of text and zip names that are not Unicode, such as windows-1250"
        )
        parser.add_argument(
            "--every",
            type=float,
            default=DEFAULT_INTERVAL,
            metavar="SECONDS",
            help="between the frames of a clip",
        )
        parser.add_argument("--batch", default="", metavar="NAME", help="what to call this import")
        parser.add_argument(
            "--tag", action="append", default=[], metavar="NAME", help="tag its images; repeatable"
        )
        parser.add_argument(
            "--replace-labels", action="store_true", help="replace the labels of the images that it labels"
        )
        parser.add_argument("--strict", action="store_true", help="add nothing if there is any problem")
        parser.add_argument(
            "--dry-run", action="store_true", help="report what would happen, and change nothing"
        )

    def run(self, **options: Any) -> dict[str, Any]:
        self._dry_run = options["dry_run"]
        job = start_import(
            slug=options["dataset"],
            path=str(options["path"].resolve()),
            images=str(options["images"].resolve()) if options["images"] else "",
            options={
                "split": options["split"] or "",
                "format_name": options["format"] or "",
                "columns": {"": self._columns(options["column"])},
                "encoding": options["encoding"],
                "dry_run": self._dry_run,
                "strict": options["strict"],
                "every": options["every"],
                "batch_name": options["batch"],
                "tags": options["tag"],
                "replace_labels": options["replace_labels"],
            },
            foreground=self.foreground,
        )
        try:
            return self.finish(job)
        except MocoError as error:
            if not (options["json"] and "report" in job.state):
                raise
            self.stdout.write(json.dumps({"error": str(error), **job.state["report"]}))
            self.stderr.write(f"Error: {error}")
            sys.exit(1)

    def _columns(self, choices: list[str]) -> dict[str, list[str]]:
        columns = defaultdict(list)
        for choice in choices:
            role, _, name = choice.partition("=")
            if role not in CHOICES or not name:
                self.wrong_usage(f"--column takes ROLE=NAME, where ROLE is one of {', '.join(CHOICES)}.")
            columns[role].append(name)
        return dict(columns)

    def describe(self, result: dict[str, Any]) -> str:
        lines = ["Dry run: nothing was changed."] * self._dry_run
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
            lines.append(f"Problems: {count:,}" + " (--json lists more)" * (count > PROBLEMS_SHOWN))
            lines += [f"  {problem_line(each)}" for each in result["problems"][:PROBLEMS_SHOWN]]
        return "\n".join(lines)
