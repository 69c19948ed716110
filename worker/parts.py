"""Lets the idle workers of a queue help with a long job.

The job's own worker goes through the parts in order. While other workers are alive, it offers them the parts
just ahead as `Part` rows. A helper takes one by a conditional UPDATE, and leaves its result in the row. A
part that a helper does not finish is done once more, by the job's own worker.
"""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from moco_common.errors import MocoError
from worker.context import (
    REPORT_SECONDS,
    Cancelled,
    JobContext,
    Superseded,
    heartbeat,
    process_name,
    someone_waits,
)
from worker.models import Job, Part, Worker, heartbeat_cutoff
from worker.registry import PART_KINDS, PartWork
from worker.runner import error_message
from worker.sending import invite_helper
from worker.services import idle

PARTS_PER_WORKER = 16  # enough that nobody runs out while the job's own worker is busy with a part
INVITE_SECONDS = 2.0
POLL_SECONDS = 0.1
logger = logging.getLogger(__name__)
Status = Part.Status


def other_workers(job: JobContext) -> QuerySet[Worker]:
    """Return the live workers that could help with the job."""
    alive = Worker.objects.filter(queue=job.row.queue, heartbeat_at__gt=heartbeat_cutoff())
    return alive.exclude(name=process_name()) if job.may_share else alive.none()


def in_parts(
    job: JobContext,
    items: Sequence[Any],
    *,
    size: int,
    work: PartWork,
    kind: str,
    params: dict[str, Any],
    stage: str,
) -> Iterator[Any]:
    """Yield the result of `work` for each `size` of the items, in order, and report progress through all.

    Helpers do the same work through the `part_kind` named `kind`, which is given `params`.
    """
    run = _Run(job, [list(items[at : at + size]) for at in range(0, len(items), size)], kind, params)
    for number in range(len(run.parts)):
        while number not in run.results:
            run.offer(number)
            if (own := run.take()) is not None:
                with job.as_part(run.items_done, len(run.parts[own]), len(items)), _alone(job):
                    run.finish(own, work(run.parts[own]))
            else:
                job.progress(run.items_done, len(items), stage)
                time.sleep(POLL_SECONDS)
            run.collect()
        yield run.results.pop(number)


@contextmanager
def _alone(job: JobContext) -> Iterator[None]:
    """A part is not split any further."""
    before = job.may_share
    job.may_share = False
    try:
        yield
    finally:
        job.may_share = before


class _Run:
    """What the job's own worker knows of its parts, which it numbers from 0."""

    def __init__(self, job: JobContext, parts: list[list[Any]], kind: str, params: dict[str, Any]) -> None:
        self.job = job
        self.parts = parts
        self.kind = kind
        self.params = params
        self.results: dict[int, Any] = {}
        self.items_done = 0
        self._untouched = 0  # the first part that has been neither offered nor taken
        self._numbers: dict[int, int] = {}  # by the id of each row that is out
        self._invited_at = -INVITE_SECONDS

    def _rows(self) -> QuerySet[Part]:
        return Part.objects.filter(pk__in=list(self._numbers))

    def offer(self, first: int) -> None:
        """Keep the parts that follow `first` on offer, and call the idle workers to them."""
        if len(self.parts) < 2 or not (helpers := other_workers(self.job).count()):
            return
        numbers = range(self._untouched, min(len(self.parts), first + PARTS_PER_WORKER * (helpers + 1)))
        if numbers:
            rows = [
                Part(job=self.job.row, kind=self.kind, params=self.params, items=self.parts[number])
                for number in numbers
            ]
            with self.job.writing():
                Part.objects.bulk_create(rows)
            self._numbers.update(zip((row.pk for row in rows), numbers, strict=True))
            self._untouched = numbers.stop
        if time.monotonic() > self._invited_at + INVITE_SECONDS:
            self._invited_at = time.monotonic()
            for _ in idle(other_workers(self.job)):
                invite_helper(self.job.row)

    def take(self) -> int | None:
        """Return the number of a part for this worker to do, or None if it has to wait for the helpers."""
        if not self._numbers:
            self._untouched += 1
            return self._untouched - 1
        is_silent = Q(status=Status.RUNNING, heartbeat_at__lt=heartbeat_cutoff())
        free = self._rows().filter(Q(status__in=[Status.OFFERED, Status.ABANDONED]) | is_silent)
        for pk, helper in free.order_by("id").values_list("id", "worker"):
            with self.job.writing():
                # Without its row, a helper that was only stalled can write nothing more.
                if free.filter(pk=pk).delete()[0]:
                    if helper:
                        self.job.log(f"{helper} did not finish a part, so it is done again here.")
                    return self._numbers.pop(pk)
        return None

    def finish(self, number: int, result: Any) -> None:
        self.results[number] = result
        self.items_done += len(self.parts[number])

    def collect(self) -> None:
        """Take in what the helpers have finished."""
        if done := dict(self._rows().filter(status=Status.DONE).values_list("id", "result")):
            Part.objects.filter(pk__in=list(done)).delete()
            for pk, result in done.items():
                self.finish(self._numbers.pop(pk), result)


class HelperContext(JobContext):
    """What a part's code gets on a helper. It stops with the job, and writes only while it holds its part."""

    def __init__(self, row: Job) -> None:
        super().__init__(row)
        self.may_share = False
        self.part: Part | None = None

    def held(self) -> QuerySet[Part]:
        return Part.objects.filter(pk=self.part.pk if self.part else 0, status=Status.RUNNING)

    def _update(self, **fields: Any) -> None:
        # The job's heartbeat is its own worker's alone, or that worker's death would go unnoticed.
        running = self.this_attempt()
        if not (running.update(**fields) if fields else running.exists()):
            raise Superseded
        if self.part and not self.held().update(heartbeat_at=timezone.now()):
            raise Superseded

    def progress(self, done: int, total: int, stage: str = "") -> None:
        if time.monotonic() - self._reported_at >= REPORT_SECONDS:
            self._reported_at = time.monotonic()
            self._update()
            self.check_cancelled()


_given_up: set[tuple[int, int]] = set()  # the attempts at jobs that this worker has failed to help with


def help_with(job_id: int) -> None:
    """Do a running job's parts until there are no more, or someone's own job waits for this worker."""
    row = Job.objects.filter(pk=job_id, status=Job.Status.RUNNING).first()
    if row is None or (row.pk, row.attempt) in _given_up:
        return
    job = HelperContext(row)
    with suppress(Superseded, Cancelled), heartbeat(lambda: job.held().update(heartbeat_at=timezone.now())):
        try:
            _do_parts(job)
        except Exception as error:
            # The fault may be this machine's alone. If not, the job's own worker will meet it and report it.
            logger.warning("Stopped helping with job %s: %s", row.pk, error)
            _given_up.add((row.pk, row.attempt))
            job.log(f"{process_name()} stopped helping. {error_message(error)}")
        finally:
            job.held().update(status=Status.ABANDONED)


def _do_parts(job: HelperContext) -> None:
    parts = Part.objects.filter(job=job.row)
    ready_for = None
    work = None
    while parts.exists() and not someone_waits(job.row.queue):
        job.progress(0, 0)
        part = parts.filter(status=Status.OFFERED).order_by("id").first()
        if part is None:
            time.sleep(POLL_SECONDS)  # More may follow, and getting ready again could take long.
        elif work is None or ready_for != (part.kind, part.params):
            # Before a part is taken, so that the job never waits while a helper loads a model.
            if part.kind not in PART_KINDS:
                raise MocoError(f"This worker does not know parts of kind {part.kind!r}. Update it.")
            work = PART_KINDS[part.kind](job, **part.params)
            ready_for = (part.kind, part.params)
            job.log(f"{process_name()} is helping.")
        elif parts.filter(pk=part.pk, status=Status.OFFERED).update(
            status=Status.RUNNING, worker=process_name(), heartbeat_at=timezone.now()
        ):
            job.part = part
            result = work(part.items)
            job.held().update(status=Status.DONE, result=result)
            job.part = None
