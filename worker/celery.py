"""The Celery app, its one task, and the worker process that runs it."""

import os
import platform
import signal
import subprocess
import warnings
from contextlib import suppress

from celery import Celery
from celery.exceptions import SecurityWarning
from celery.signals import worker_ready
from django.conf import settings
from django.utils import timezone

from worker.context import heartbeat, process_name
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
    from kombu.transport import redis

    from worker.broker import RedisQoS

    redis.Channel.QoS = RedisQoS  # a transport of our own could not be named in a redis+socket:// address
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


def describe_device() -> str:
    """Return what this worker would run models on, without importing torch."""
    if settings.MOCO_DEVICE:
        return settings.MOCO_DEVICE
    if os.environ.get("CUDA_VISIBLE_DEVICES") != "":
        with suppress(OSError, subprocess.SubprocessError):
            query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
            if names := subprocess.run(query, capture_output=True, text=True, timeout=10, check=True).stdout:
                return f"cuda ({', '.join(names.splitlines())})"
    if (platform.system(), platform.machine()) == ("Darwin", "arm64"):
        return "mps"
    return f"cpu ({os.cpu_count()} cores)"
