"""Locks between processes, and the rule that people get SQLite's write lock before jobs."""

import fcntl
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from django.conf import settings
from django.db import connection

MAX_YIELD_SECONDS = 1.0  # so that a job still gets on while people write without a pause


def _lock_file(name: str) -> IO[str]:
    return (settings.MOCO_DATA_DIR / f"{name}.lock").open("a")


@contextmanager
def named_lock(name: str) -> Iterator[None]:
    """Keep other holders of `name` waiting, on any machine. Take it before a transaction, and only once."""
    if connection.vendor == "sqlite":
        with _lock_file(name) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
        return
    key = zlib.crc32(name.encode())
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [key])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [key])


def announce_writer(execute: Callable[..., Any], sql: str, *arguments: Any) -> Any:
    """Wrap a request's queries, so that `yield_to_people` can tell when one waits for the write lock."""
    if connection.vendor != "sqlite" or connection.in_atomic_block or sql.startswith("SELECT"):
        return execute(sql, *arguments)
    with _lock_file("waiting") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        return execute(sql, *arguments)


def yield_to_people() -> None:
    """Wait while a request waits for SQLite's write lock.

    SQLite has no queue. A waiter looks for the lock now and then, so a job that takes it again at once wins.
    """
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        return
    deadline = time.monotonic() + MAX_YIELD_SECONDS
    with _lock_file("waiting") as file:
        while time.monotonic() < deadline:
            with suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
            time.sleep(0.005)
