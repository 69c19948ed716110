"""The Celery app and its one task."""

import signal
import warnings

from celery import Celery
from celery.exceptions import SecurityWarning
from celery.signals import worker_ready
from django.utils import timezone

from worker.hardware import describe_device
from worker.heartbeat import heartbeat, process_name
from worker.models import Worker
from worker.runner import run_job

app = Celery("moco")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.conf.update(
    task_ignore_result=True,
    task_default_queue="default",
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
)


@app.task(name="moco.run")
def run(job_id: int) -> None:
    run_job(job_id)


@worker_ready.connect
def _exit_on_sigterm(**_: object) -> None:
    # Celery would finish the job first, which can take hours. Jobs resume, so there is no need.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def run_worker(*, queue: str) -> None:
    device = describe_device()

    def announce() -> None:
        Worker.objects.update_or_create(
            name=process_name(), defaults={"queue": queue, "device": device, "heartbeat_at": timezone.now()}
        )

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
