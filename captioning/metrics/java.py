"""Runs a Java scorer so that it can neither hang an evaluation nor outlive it."""

import contextlib
import importlib.util
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from moco_common.errors import MocoError

# METEOR prints and parses numbers in the machine's locale, and reads text in its encoding.
_FIXED_LOCALE = ("-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8")


@dataclass(frozen=True)
class JavaOptions:
    """Where the Java scorers find what they need, and how many seconds each may take."""

    java: str = "java"
    spice_java: str = ""  # An older Java for SPICE alone; `java` when empty.
    spice_jars: Path | None = None
    time_limit: float = 900.0
    is_english: bool = True  # of the captions. Both scorers know no other language.


class Unavailable(MocoError):
    """A metric cannot run. The message gives the reason and the remedy."""


def find_java(command: str, *, metric: str) -> str:
    if path := shutil.which(command):
        return str(Path(path).absolute())
    raise Unavailable(
        f"{metric} needs Java, and “{command}” was not found. Install a Java runtime "
        "(Debian or Ubuntu: apt install default-jre-headless), or set MOCO_JAVA to its path."
    )


def bundled_jar(relative_path: str) -> Path:
    package = importlib.util.find_spec("pycocoevalcap")
    for folder in (package and package.submodule_search_locations) or []:
        if (jar := Path(folder, relative_path)).is_file():
            return jar
    raise Unavailable(f"pycocoevalcap's {relative_path} is missing. Run: pip install pycocoevalcap")


def run_java(
    java: str, arguments: Sequence[str], *, metric: str, folder: Path, time_limit: float, stdin: str = ""
) -> str:
    """Run to the end in `folder`, and return standard output."""
    # Files, unlike pipes, cannot fill up and block either side.
    with (
        tempfile.TemporaryFile() as source,
        tempfile.TemporaryFile() as output,
        tempfile.TemporaryFile() as log,
    ):
        source.write(stdin.encode(errors="replace"))
        source.seek(0)
        try:
            process = subprocess.Popen(
                [java, *_FIXED_LOCALE, f"-Djava.io.tmpdir={folder}", *arguments],
                stdin=source,
                stdout=output,
                stderr=log,
                cwd=folder,
                env=os.environ | {"LC_ALL": "C.UTF-8"},
                start_new_session=True,
            )
        except OSError as error:
            raise Unavailable(f"{metric} could not start {java}: {error}. Check MOCO_JAVA.") from error
        try:
            status = process.wait(time_limit)
        except subprocess.TimeoutExpired:
            raise Unavailable(
                f"{metric} was stopped after {time_limit:g} seconds. "
                "Raise MOCO_SCORER_TIME_LIMIT, or score fewer images."
            ) from None
        finally:
            # The whole group, because `java` is often a script that starts the real one.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output.seek(0)
        log.seek(0)
        if status:
            lines = log.read().decode(errors="replace").splitlines()
            causes = [line for line in lines if "Exception" in line or "Error" in line] or lines[-1:]
            cause = f" ({causes[0].strip()[:300]})" if causes else ""
            raise Unavailable(
                f"{metric} ended with status {status}{cause}. "
                "Check that Java runs and has enough memory, then score again."
            )
        return output.read().decode(errors="replace")
