"""Telling the workers of a job, by a Celery message that holds only its id."""

import logging
from functools import partial

from django.db import transaction

from worker.models import Job

logger = logging.getLogger(__name__)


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
        app.signature(task, args=[job_id]).apply_async(queue=queue, retry=False)
    except (KombuError, OSError) as error:
        logger.warning("The broker did not take job %s, which will be sent again: %s", job_id, error)
