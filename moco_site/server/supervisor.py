"""Owns the listening socket, runs the web server, workers and sweeper, and restarts any that dies."""

import contextlib
import errno
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

from django.conf import settings
from django.db import Error, connection

from moco_common.errors import MocoError
from moco_site.server import packages
from worker import recovery
from worker.context import process_name
from worker.drafts import remove_abandoned_drafts
from worker.registry import PERIODIC

logger = logging.getLogger(__name__)
SWEEP_SECONDS = 5
REST_FACTOR = 10
MAX_REST_SECONDS = 60
RESTART_PAUSE_SECONDS = 2
STOP_GRACE_SECONDS = 4
EVERY_ADDRESS = ("0.0.0.0", "::")


@dataclass
class Child:
    arguments: list[str]
    descriptors: tuple[int, ...] = ()

    def start(self) -> None:
        self.started = time.monotonic()
        # A group of its own keeps the terminal's Ctrl-C away, and lets one signal reach its descendants.
        # Not a session: Linux shares the processor equally between those, whatever their priority.
        # It watches its standard input, which closes if the supervisor is killed. -P keeps a `datasets`
        # folder in the working directory from hiding the package.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "moco_site.server.child", *self.arguments],
            stdin=subprocess.PIPE,
            stdout=sys.stderr,
            pass_fds=self.descriptors,
            process_group=0,
        )

    def send(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, number)

    def reap(self) -> None:
        self.send(signal.SIGKILL)
        self.process.communicate()


class Supervisor:
    def __init__(self) -> None:
        self.children: list[Child] = []
        self.stopping = threading.Event()

    def __enter__(self) -> Self:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: self.stopping.set())
        return self

    def __exit__(self, *exception: object) -> None:
        for child in self.children:
            child.send(signal.SIGTERM)
        deadline = time.monotonic() + STOP_GRACE_SECONDS
        for child in self.children:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.process.wait(max(0, deadline - time.monotonic()))
            child.reap()
        if any(child.arguments[0] == "install" for child in self.children):
            packages.forget()
        with _database_may_be_down():
            for child in self.children:
                recovery.worker_ended(name=process_name(child.process.pid), crashed=False)

    def start_web(self, listener: socket.socket, names: list[str]) -> None:
        os.environ["MOCO_ALLOWED_HOSTS"] = ",".join([*settings.ALLOWED_HOSTS, *names])
        self._start(Child(["web", str(listener.fileno())], (listener.fileno(),)))

    def start_worker(self, queue: str) -> None:
        self._start(Child(["worker", queue]))

    def start_installing(self, script: str) -> None:
        packages.note_start()
        self._start(Child(["install", script]))

    def _start(self, child: Child) -> None:
        child.start()
        self.children.append(child)

    def watch(self, *, with_periodic: bool = False) -> None:
        tasks: dict[Callable[[], None], float] = {
            recovery.sweep: SWEEP_SECONDS,
            remove_abandoned_drafts: 24 * 3600,
        }
        tasks |= PERIODIC if with_periodic else {}
        due = dict.fromkeys(tasks, 0.0)
        while not self.stopping.wait(0.2):
            for child in self.children:
                has_paused = time.monotonic() - child.started > RESTART_PAUSE_SECONDS
                if child.process.poll() is not None and has_paused:
                    self._restart(child)
            for task, seconds in tasks.items():
                if (began := time.monotonic()) >= due[task]:
                    try:
                        with _database_may_be_down():
                            task()
                    except Exception:  # a fault in a chore must not take the server down
                        logger.exception("%s failed.", task.__name__)
                    # A chore that a very large dataset slows down must not occupy the database.
                    rest = min(REST_FACTOR * (time.monotonic() - began), MAX_REST_SECONDS)
                    due[task] = time.monotonic() + max(seconds, rest)

    def _restart(self, child: Child) -> None:
        status = child.process.returncode
        logger.warning("The %s process ended with status %s. Restarting it.", child.arguments[0], status)
        child.reap()
        with _database_may_be_down():
            recovery.worker_ended(name=process_name(child.process.pid), crashed=True)
        child.start()


@contextlib.contextmanager
def _database_may_be_down() -> Iterator[None]:
    try:
        yield
    except Error as error:
        logger.warning("The database does not answer: %s", error)
        connection.close()


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise MocoError(
                f"Port {port} is already in use. Stop the program that has it, or choose another with --port."
            ) from error
        raise MocoError(f"Cannot listen on {host}:{port}: {error.strerror}.") from error


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{'localhost' if host in EVERY_ADDRESS else _bracketed(host)}:{port}"


def host_names(host: str) -> list[str]:
    """Return the names under which people reach a server that listens on `host`."""
    if host not in EVERY_ADDRESS:
        return [_bracketed(host)]
    name = socket.gethostname()
    names = [name, f"{name}.local"]
    with contextlib.suppress(OSError):  # a machine need not be able to resolve its own name
        names += socket.gethostbyname_ex(name)[2]
    return names


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host
