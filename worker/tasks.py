"""The two Celery tasks, and the worker process that runs them."""

import logging
import os
import signal
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from celery.exceptions import SecurityWarning
from celery.signals import worker_ready
from django.utils import timezone

from worker.celery import app
from worker.context import heartbeat, process_name
from worker.models import Worker
from worker.parts import help_with
from worker.registry import WORKER_HOOKS
from worker.runner import run_job

logger = logging.getLogger(__name__)
IDLE_SECONDS = 300
_busy = threading.RLock()
_last_job_at = 0.0


@app.task(name="moco.run")
def run(job_id: int) -> None:
    with _working():
        run_job(job_id)


@app.task(name="moco.help")
def help_another_worker(job_id: int) -> None:
    with _working():
        help_with(job_id)


@contextmanager
def _working() -> Iterator[None]:
    global _last_job_at
    with _busy:
        yield
        _last_job_at = time.monotonic()
        if fault := WORKER_HOOKS["fault"]():
            logger.error("This worker ends, so that its supervisor starts a sound one: %s", fault)
            os._exit(1)  # Celery would catch SystemExit.


def rest_if_idle() -> None:
    """Call the `idle` hook once, when no job has run for a while."""
    global _last_job_at
    if _busy.acquire(blocking=False):
        try:
            if _last_job_at and time.monotonic() - _last_job_at > IDLE_SECONDS:
                _last_job_at = 0.0
                WORKER_HOOKS["idle"]()
        finally:
            _busy.release()


@worker_ready.connect
def _exit_on_sigterm(**_: object) -> None:
    # Celery would finish the job first, which can take hours. Jobs resume, so there is no need.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def run_worker(*, queue: str) -> None:
    from kombu.transport import redis

    from worker.broker import RedisQoS

    redis.Channel.QoS = RedisQoS  # a transport of our own could not be named in a redis+socket:// address
    device, memory = WORKER_HOOKS["describe"]()

    def announce() -> None:
        Worker.objects.update_or_create(
            name=process_name(),
            defaults={"queue": queue, "device": device, "memory": memory, "heartbeat_at": timezone.now()},
        )
        rest_if_idle()

    # Celery warns against root because of pickled messages, and these are JSON.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    announce()
    with heartbeat(announce):
        # Solo, because prefork forbids child processes and breaks CUDA.
        app.Worker(
            queues=[queue],
            pool_cls="solo",
            concurrency=1,
            quiet=True,
            loglevel="WARNING",
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        ).start()
