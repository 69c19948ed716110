"""Folders for half-written files, and clearing away those that a killed process left."""

import fcntl
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from django.conf import settings

from worker.db.locks import named_lock

PREFIX = ".partial-"
ABANDONED_SECONDS = 24 * 3600


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """Yield a temporary folder in `parent`, after removing any there whose process has died."""
    parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        with named_lock("drafts"):  # or a folder could be taken for dead before its owner has locked it
            for other in parent.glob(PREFIX + "????????"):
                with suppress(OSError), (other / ".lock").open("a") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(other)
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=parent, prefix=PREFIX)))
            lock = stack.enter_context((folder / ".lock").open("a"))
            with suppress(OSError):  # where a file system has no locks, nothing is removed either
                fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder


def remove_abandoned_drafts() -> None:
    """Delete the day-old temporary files in the data folder and in local storage."""
    for path in [*settings.FILE_UPLOAD_TEMP_DIR.glob("*"), *settings.MEDIA_ROOT.rglob(f"{PREFIX}*")]:
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < time.time() - ABANDONED_SECONDS:
                (shutil.rmtree if path.is_dir() else Path.unlink)(path)
