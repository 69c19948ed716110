"""A full disk: telling it from other faults, and keeping enough room to record it."""

import errno
import os
from contextlib import suppress

from django.conf import settings

RESERVE_BYTES = 1_000_000


def is_disk_full(error: Exception) -> bool:
    if isinstance(error, OSError) and error.errno:
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    # Databases and safetensors have only their words for it.
    return any(words in str(error) for words in ("disk is full", "No space left on device"))


def keep_reserve() -> None:
    """Keep a file to delete when the disk fills, so that the database can still record the failure."""
    path = settings.MOCO_DATA_DIR / "reserve"
    with suppress(OSError), path.open("ab") as file:  # with no room for it, the job will soon say so
        file.write(os.urandom(max(0, RESERVE_BYTES - file.tell())))  # random, since some disks compress


def free_reserve() -> None:
    (settings.MOCO_DATA_DIR / "reserve").unlink(missing_ok=True)
