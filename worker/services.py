"""Starting, finding, cancelling and retrying jobs."""

import logging
from functools import partial
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from moco_common.errors import MocoError
from worker.models import Job, Part, Worker, heartbeat_cutoff
from worker.registry import KINDS

logger = logging.getLogger(__name__)


def start_job(
    *,
    kind: str,
    title: str,
    params: dict[str, Any] | None = None,
    scope: str = "",
    user: Any = None,
    link: str = "",
    foreground: bool = False,
    once: bool = False,
) -> Job:
    """Create a job and send it on commit.

    A `foreground` job is not sent: the command that made it runs it. With `once`, an equal job that is
    still waiting is returned instead of a new one.
    """
    fields = {"kind": kind, "params": params or {}, "scope": scope, "foreground": foreground}
    if once and (waiting := Job.objects.filter(status=Job.Status.QUEUED, **fields).first()):
        return waiting
    job = Job.objects.create(queue=KINDS[kind].queue, title=title, created_by=user, link=link, **fields)
    if not foreground:
        send_on_commit(job)
    return job


def send_on_commit(job: Job) -> None:
    transaction.on_commit(partial(_send, "moco.run", job.pk, job.queue))


def invite_helper(job: Job) -> None:
    """Ask one more worker of the job's queue to take its parts."""
    _send("moco.help", job.pk, job.queue)


def _send(task: str, job_id: int, queue: str) -> None:
    # Imported here: most commands send nothing, and Celery is slow to import.
    from kombu.exceptions import KombuError

    from worker.celery import app

    try:
        app.tasks[task].apply_async([job_id], queue=queue, retry=False)
    except (KombuError, OSError) as error:
        logger.warning("The broker did not take job %s, which will be sent again: %s", job_id, error)


@transaction.atomic
def cancel_job(*, job: Job) -> None:
    row = Job.objects.filter(pk=job.pk)
    row.filter(status=Job.Status.QUEUED).update(status=Job.Status.CANCELLED, finished_at=timezone.now())
    row.filter(status=Job.Status.RUNNING).update(cancel_requested=True)


@transaction.atomic
def retry_job(*, job: Job) -> None:
    """Queue a failed or cancelled job again. It keeps its saved place."""
    retried = Job.objects.filter(pk=job.pk, status__in=Job.STOPPED).update(
        status=Job.Status.QUEUED,
        foreground=False,
        cancel_requested=False,
        crashes=0,
        error="",
        finished_at=None,
        sent_at=timezone.now(),
    )
    if not retried:
        raise MocoError("Only a failed or cancelled job can be retried.")
    send_on_commit(job)


def visible_jobs(user: Any) -> QuerySet[Job]:
    return Job.objects.all() if user.is_admin else Job.objects.filter(created_by=user)


def listed_jobs(user: Any) -> QuerySet[Job]:
    """Return the visible jobs that are worth listing, without their bulky fields."""
    return visible_jobs(user).exclude(queue="interactive").defer("log", "result", "state", "params")


def live_workers(user: Any) -> QuerySet[Worker]:
    """Return the workers that are running. Only an admin may ask."""
    if not user.is_admin:
        raise PermissionDenied("This needs the admin role.")
    return Worker.objects.filter(heartbeat_at__gt=heartbeat_cutoff()).order_by("name")


def idle(workers: QuerySet[Worker]) -> QuerySet[Worker]:
    """Return those of the workers that run neither a job nor a part of one."""
    for rows in (
        Job.objects.filter(status=Job.Status.RUNNING),
        Part.objects.filter(status=Part.Status.RUNNING),
    ):
        workers = workers.exclude(name__in=rows.values("worker"))
    return workers
