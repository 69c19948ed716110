"""The object through which a running job reports and writes safely, and the heartbeat that keeps it."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from django.conf import settings
from django.db import Error, connection, transaction
from django.db.models import QuerySet, TextField, Value
from django.db.models.functions import Concat, Right
from django.utils import timezone

from moco_common.text import storable
from worker.db.locks import yield_to_people
from worker.models import BACKGROUND, Job

REPORT_SECONDS = 0.5
LOG_CHARACTERS = 200_000

ProgressListener = Callable[[int, int, str], None]
logger = logging.getLogger(__name__)


class Cancelled(BaseException):
    """Someone cancelled the job. Not an Exception, so that a job's own error handling lets it through."""


class Superseded(BaseException):
    """The job was taken for dead and given to another attempt."""


class Requeued(BaseException):
    """A background job went to the back of its queue, to let a job that someone started go first."""


class _Span(NamedTuple):
    """Where a part's items lie among all of a job's."""

    before: int
    size: int
    whole: int


class JobContext:
    def __init__(self, row: Job, listener: ProgressListener | None = None) -> None:
        self.row = row
        self.id: int = row.pk
        self.state: dict[str, Any] = row.state
        # A command runs alone, and people who wait for an answer need every worker of their queue.
        self.may_share = not row.foreground and row.queue != "interactive"
        self._listener = listener
        self._reported_at = 0.0
        self._stage: str | None = None
        self._stage_start = (0.0, 0)
        self._part: _Span | None = None

    def this_attempt(self) -> QuerySet[Job]:
        return Job.objects.filter(pk=self.id, attempt=self.row.attempt, status=Job.Status.RUNNING)

    def _update(self, **fields: Any) -> None:
        if not self.this_attempt().update(heartbeat_at=timezone.now(), **fields):
            raise Superseded

    def progress(self, done: int, total: int, stage: str = "") -> None:
        """Report `done` of `total` (0 if unknown) and stop if cancelled. Cheap enough for an inner loop.

        Time left comes from the pace since `stage` last changed.
        """
        if self._part and total == self._part.size:
            done += self._part.before
            total = self._part.whole
        now = time.monotonic()
        if stage != self._stage or done < self._stage_start[1]:
            self._stage = stage
            self._stage_start = (now, done)
        elif now - self._reported_at < REPORT_SECONDS:
            return
        self._reported_at = now
        began, done_then = self._stage_start
        seconds_left = None
        if total >= done > done_then:
            seconds_left = (now - began) / (done - done_then) * (total - done)
        self._update(done=done, total=total, stage=stage, seconds_left=seconds_left)
        if self._listener:
            self._listener(done, total, stage)
        self.check_cancelled()

    @contextmanager
    def as_part(self, before: int, size: int, whole: int) -> Iterator[None]:
        """Inside, progress through `size` things shows as progress through the whole."""
        if (outer := self._part) and whole == outer.size:
            before += outer.before
            whole = outer.whole
        self._part = _Span(before, size, whole)
        try:
            yield
        finally:
            self._part = outer

    def check_cancelled(self) -> None:
        if self.this_attempt().filter(cancel_requested=True).exists():
            raise Cancelled

    def should_yield(self) -> bool:
        """Say whether this is a background job and another job waits."""
        return BACKGROUND in self.row.params and someone_waits(self.row.queue)

    def requeue(self) -> None:
        """Stop, and be queued again behind the jobs that wait. The job must be able to resume."""
        raise Requeued

    def sleep_until(self, moment: float) -> None:
        """Wait for a time of `time.monotonic`, and stop if cancelled meanwhile."""
        while (wait := moment - time.monotonic()) > 0:
            time.sleep(min(wait, 1))
            self.check_cancelled()

    def log(self, message: str) -> None:
        line = f"{timezone.localtime():%H:%M:%S}  {storable(message)}\n"
        self._update(log=Right(Concat("log", Value(line), output_field=TextField()), LOG_CHARACTERS))

    def save_state(self, **values: Any) -> None:
        """Remember where to resume. Inside `writing()` it commits together with the work."""
        self.state.update(values)
        self._update(state=self.state)

    def set_link(self, url: str) -> None:
        """Name the page that shows the result."""
        self._update(link=url)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """A transaction that only the job's current attempt can open. Keep it short: it blocks SQLite."""
        yield_to_people()
        with transaction.atomic():
            # The update locks the row, so the sweeper cannot hand the job on before this commits.
            self._update()
            yield


def someone_waits(queue: str) -> bool:
    """Say whether a job other than a background one waits in the queue."""
    waiting = Job.objects.filter(status=Job.Status.QUEUED, queue=queue, foreground=False)
    return waiting.exclude(params__has_key=BACKGROUND).exists()


def process_name(pid: int | None = None) -> str:
    return f"{socket.gethostname()}:{pid or os.getpid()}"


@contextmanager
def heartbeat(beat: Callable[[], object]) -> Iterator[None]:
    """Call `beat` regularly from a thread, because a solo worker's main thread is busy with its job."""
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
