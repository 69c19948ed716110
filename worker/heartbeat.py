"""Heartbeats. They come from a thread, because a solo worker's main thread is busy with its job."""

import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import Error, connection

logger = logging.getLogger(__name__)


def process_name(pid: int | None = None) -> str:
    return f"{socket.gethostname()}:{pid or os.getpid()}"


@contextmanager
def heartbeat(beat: Callable[[], object]) -> Iterator[None]:
    stopped = threading.Event()

    def keep_beating() -> None:
        while not stopped.wait(settings.MOCO_HEARTBEAT_SECONDS):
            try:
                beat()
            except Error as error:
                logger.warning("Missed a heartbeat: %s", error)
                connection.close()
        connection.close()

    threading.Thread(target=keep_beating, daemon=True).start()
    try:
        yield
    finally:
        stopped.set()
