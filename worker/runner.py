"""Runs one job, and records whether it finished, failed or was cancelled."""

import errno
import logging
import os
import traceback
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.db import DatabaseError, InterfaceError, OperationalError, connection, transaction
from django.db.models import F
from django.utils import timezone

from moco_common.errors import MocoError
from moco_common.text import storable
from worker.context import (
    Cancelled,
    JobContext,
    ProgressListener,
    Requeued,
    Superseded,
    heartbeat,
    process_name,
)
from worker.kinds import kind_of
from worker.models import Job
from worker.sending import send_on_commit

logger = logging.getLogger(__name__)
RESERVE_BYTES = 1_000_000


def run_job(job_id: int, listener: ProgressListener | None = None) -> None:
    now = timezone.now()
    # Only one caller can move the row out of `queued`, so a message delivered twice runs once.
    taken = Job.objects.filter(pk=job_id, status=Job.Status.QUEUED).update(
        status=Job.Status.RUNNING,
        attempt=F("attempt") + 1,
        worker=process_name(),
        started_at=now,
        heartbeat_at=now,
    )
    if not taken:
        return
    job = JobContext(Job.objects.get(pk=job_id), listener)
    with suppress(Superseded), heartbeat(lambda: job.this_attempt().update(heartbeat_at=timezone.now())):
        _run(job)


def _run(job: JobContext) -> None:
    try:
        kind = kind_of(job.row)
        attempt = f", attempt {job.row.attempt}" if job.row.attempt > 1 else ""
        job.log(f"Started on {job.row.worker}{attempt}")
        keep_reserve()
        result = kind.run(job)
        _finish(job, Job.Status.DONE, result=result or {}, done=F("total"))
    except Requeued:
        job.log("Paused, so that a job that someone started can go first.")
        _leave(job, status=Job.Status.QUEUED, sent_at=timezone.now())
        send_on_commit(job.row)
    except (Cancelled, KeyboardInterrupt):
        _finish(job, Job.Status.CANCELLED)
    except Exception as error:
        if isinstance(error, OperationalError | InterfaceError) and not connection.is_usable():
            # The database went away, which is not the job's fault. Its silence brings it back to the queue.
            logger.warning("Job %s lost the database: %s", job.id, error)
            connection.close()
            return
        if is_disk_full(error):
            free_reserve()
        elif not isinstance(error, MocoError):
            job.log(traceback.format_exc())
        _finish(job, Job.Status.FAILED, error=storable(error_message(error)))


def _finish(job: JobContext, status: str, **fields: Any) -> None:
    _leave(job, status=status, finished_at=timezone.now(), seconds_left=None, **fields)


@transaction.atomic
def _leave(job: JobContext, **fields: Any) -> None:
    """End this attempt. Its parts go with it, which stops their helpers."""
    if job.this_attempt().update(**fields):
        job.row.parts.all().delete()


def error_message(error: Exception) -> str:
    if isinstance(error, MocoError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The machine ran out of memory."
    if isinstance(error, ModuleNotFoundError):
        return f"This needs the package {error.name}, which is not installed here. Run scripts/setup."
    if is_disk_full(error):
        return "The disk is full. Free some space and try again."
    if isinstance(error, OperationalError) or type(error) is DatabaseError:
        return f"The database cannot be used: {' '.join(str(error).split())}"
    if isinstance(error, OSError) and error.filename:
        return f"Cannot use {error.filename}: {error.strerror}."
    return f"Unexpected {type(error).__name__}: {error}"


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
