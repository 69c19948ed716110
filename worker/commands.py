"""The base of every `moco` command: migration, `--json`, exit statuses and a progress bar for jobs."""

import contextlib
import json
import sys
from argparse import SUPPRESS, ArgumentParser
from typing import Any, NoReturn

from django.core.management import BaseCommand
from django.db import DatabaseError
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from moco_common.errors import MocoError
from worker.db.connection import migrate_if_needed
from worker.models import Job
from worker.runner import error_message, run_job


class MocoCommand(BaseCommand):
    requires_system_checks: list[str] = []
    needs_database = True
    can_queue = False  # True adds --queue; pass `foreground=self.foreground` to the job

    def run(self, **options: Any) -> dict[str, Any]:
        """Do the work and return what `--json` prints."""
        raise NotImplementedError

    def describe(self, result: dict[str, Any]) -> str:
        """Return the result as text for the terminal."""
        return "\n".join(f"{key.replace('_', ' ').capitalize()}: {value}" for key, value in result.items())

    def has_failed(self, result: dict[str, Any]) -> bool:
        """Whether to exit with 1 after printing the result."""
        return False

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> Any:
        parser = super().create_parser(prog_name, subcommand.replace("_", "-"), **kwargs)
        parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
        if self.can_queue:
            parser.add_argument("--queue", action="store_true", help="hand the job to the workers")
        return parser

    def add_base_argument(self, parser: ArgumentParser, *args: Any, **kwargs: Any) -> None:
        parser.add_argument(*args, **{**kwargs, "help": SUPPRESS})  # Django's own flags are noise here

    def handle(self, *args: Any, **options: Any) -> None:
        self.foreground = not options.get("queue")
        self._json = options["json"]
        try:
            # Libraries print too, and standard output is for the result alone.
            with contextlib.redirect_stdout(sys.stderr):
                if self.needs_database:
                    migrate_if_needed()
                result = self.run(**options)
        except (MocoError, OSError, MemoryError, DatabaseError, ModuleNotFoundError) as error:
            self._fail(error_message(error))
        except KeyboardInterrupt:
            self._fail("Stopped.")
        if self._json:
            self.stdout.write(json.dumps(result))
        elif result.keys() == {"job", "queued"}:
            self.stdout.write(f"Queued as job {result['job']}.")
        elif text := self.describe(result):
            self.stdout.write(text)
        if self.has_failed(result):
            sys.exit(1)

    def finish(self, job: Job) -> dict[str, Any]:
        """Run a foreground job here and return its result. A queued one gives only its id."""
        if not job.foreground:
            return {"job": job.pk, "queued": True}
        console = Console(stderr=True)
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
        with Progress(
            *columns, TimeRemainingColumn(), console=console, transient=True, disable=not console.is_terminal
        ) as bar:
            task = bar.add_task(job.title, total=None)

            def show(done: int, total: int, stage: str) -> None:
                bar.update(task, completed=done, total=total or None, description=stage or job.title)

            run_job(job.pk, show)
        job.refresh_from_db()
        if job.status != Job.Status.DONE:
            raise MocoError(job.error or "The job was cancelled.")
        return job.result

    def say(self, message: str) -> None:
        """Print a line now, ahead of the result."""
        stream = self.stderr if self._json else self.stdout
        stream.write(message, style_func=str)
        stream.flush()

    def wrong_usage(self, message: str) -> NoReturn:
        self.stderr.write(f"Error: {message}")
        sys.exit(2)

    def _fail(self, message: str) -> NoReturn:
        if self._json:
            self.stdout.write(json.dumps({"error": message}))
        self.stderr.write(f"Error: {message}")
        sys.exit(1)
