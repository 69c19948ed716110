"""Finding, cancelling and retrying jobs. `kinds.py` starts them."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from moco_common.errors import MocoError
from worker import sending
from worker.kinds import KINDS
from worker.models import Job, Part, Worker, heartbeat_cutoff


@transaction.atomic
def cancel_job(*, job: Job) -> None:
    row = Job.objects.filter(pk=job.pk)
    row.filter(status=Job.Status.QUEUED).update(status=Job.Status.CANCELLED, finished_at=timezone.now())
    row.filter(status=Job.Status.RUNNING).update(cancel_requested=True)


@transaction.atomic
def retry_job(*, job: Job, user: Any = None) -> None:
    """Queue a failed or cancelled job again. It keeps its saved place.

    If the person who started it may no longer run it, `user` takes it over.
    """
    kind = KINDS.get(job.kind)
    if user and kind:
        if not user.has_role_in(kind.role, job.scope):
            raise PermissionDenied(f"This needs the {kind.role} role in the job's dataset.")
        if not kind.is_allowed(job):
            job.created_by = user
    retried = Job.objects.filter(pk=job.pk, status__in=Job.STOPPED).update(
        status=Job.Status.QUEUED,
        created_by=job.created_by,
        foreground=False,
        cancel_requested=False,
        crashes=0,
        error="",
        finished_at=None,
        sent_at=timezone.now(),
    )
    if not retried:
        raise MocoError("Only a failed or cancelled job can be retried.")
    sending.send_on_commit(job)


def visible_jobs(user: Any) -> QuerySet[Job]:
    """Return all jobs to an admin, and to anyone else those of their own that they could still start."""
    if user.is_admin:
        return Job.objects.all()
    is_in_reach = Q(scope="") | Q(scope__in=user.datasets.order_by().values("slug"))
    above_role = [name for name, kind in KINDS.items() if not user.has_role(kind.role)]
    return Job.objects.filter(is_in_reach, created_by=user).exclude(kind__in=above_role)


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
