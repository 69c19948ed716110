"""Puts jobs back in the queue when their worker or their message is gone."""

from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from worker.models import Job, Part, Worker, heartbeat_cutoff
from worker.sending import send_on_commit
from worker.services import idle

MAX_CRASHES = 3
RESEND_AFTER = timedelta(seconds=10)
KEEP_INTERACTIVE = timedelta(hours=1)


def sweep() -> None:
    _requeue(Job.objects.filter(heartbeat_at__lt=heartbeat_cutoff()), crashed=True)
    Worker.objects.filter(heartbeat_at__lt=heartbeat_cutoff()).delete()
    _resend_lost_messages()
    Job.objects.filter(queue="interactive", finished_at__lt=timezone.now() - KEEP_INTERACTIVE).delete()


def worker_ended(*, name: str, crashed: bool) -> None:
    """Queue the job of a worker that died or was stopped again."""
    Worker.objects.filter(name=name).delete()
    Part.objects.filter(worker=name, status=Part.Status.RUNNING).update(status=Part.Status.ABANDONED)
    _requeue(Job.objects.filter(worker=name), crashed=crashed)


@transaction.atomic
def _requeue(jobs: QuerySet[Job], *, crashed: bool) -> None:
    for job in jobs.filter(status=Job.Status.RUNNING).select_for_update():
        job.crashes += crashed
        job.seconds_left = None
        if job.cancel_requested:
            job.status = Job.Status.CANCELLED
        elif job.foreground:
            job.status = Job.Status.FAILED
            job.error = "The command that ran this job was stopped."
        elif job.crashes >= MAX_CRASHES:
            job.status = Job.Status.FAILED
            job.error = f"Its worker died {job.crashes} times. The usual cause is too little memory."
        else:
            job.status = Job.Status.QUEUED
            job.sent_at = timezone.now()
        job.finished_at = None if job.is_active else timezone.now()
        job.save()
        job.parts.all().delete()
        if job.is_active:
            send_on_commit(job)


def _resend_lost_messages() -> None:
    """A job that waits although a worker of its queue is idle has lost its message."""
    idle_queues = idle(Worker.objects.all()).values("queue")
    waiting = Job.objects.filter(status=Job.Status.QUEUED, foreground=False, queue__in=idle_queues)
    for job in waiting.filter(sent_at__lt=timezone.now() - RESEND_AFTER).order_by("id"):
        Job.objects.filter(pk=job.pk).update(sent_at=timezone.now())
        send_on_commit(job)
