"""Installs the packages for models while the server runs. A file in the data folder says how that stands."""

import subprocess
import sys
import time
from pathlib import Path

from django.conf import settings
from django.http import HttpRequest

RETRY_SECONDS = 60
LOOK_SECONDS = 0.5


def _state_file() -> Path:
    """It exists until the packages are in, and holds the last failure's cause."""
    return settings.MOCO_DATA_DIR / "installing"


def note_start() -> None:
    _state_file().write_text("")


def forget() -> None:
    _state_file().unlink(missing_ok=True)


def install(script: str) -> None:
    """Run the script until it succeeds, since a download of gigabytes can break off."""
    while True:
        done = subprocess.run(
            [script], stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
        print(done.stderr, end="", file=sys.stderr, flush=True)
        if done.returncode == 0:
            forget()
            return
        last_line = done.stderr.strip().rpartition("\n")[2]
        _state_file().write_text(
            last_line or f"{script} ended with status {done.returncode}.", encoding="utf-8"
        )
        time.sleep(RETRY_SECONDS)


def wait_until_installed() -> None:
    while _state_file().exists():
        time.sleep(LOOK_SECONDS)


def installation_context(request: HttpRequest) -> dict[str, object]:
    """Give templates `installation` for as long as one is going on."""
    try:
        return {"installation": {"failure": _state_file().read_text(encoding="utf-8")}}
    except FileNotFoundError:
        return {}
