import json
from datetime import datetime, timedelta
from typing import Any, Protocol

import numpy as np
from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

BACKGROUND = "background"  # a key of `params`, present in a job that yields to those that people start


def heartbeat_cutoff() -> datetime:
    """Return the time before which a last heartbeat means that its process is dead."""
    return timezone.now() - timedelta(seconds=settings.MOCO_WORKER_SILENCE_SECONDS)


class Job(models.Model):
    """The state of one piece of background work. A Celery message carries only its id."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    ACTIVE = (Status.QUEUED, Status.RUNNING)
    STOPPED = (Status.FAILED, Status.CANCELLED)

    kind = models.CharField(max_length=50)
    queue = models.CharField(max_length=20)
    title = models.TextField()
    scope = models.CharField(max_length=100, blank=True, db_index=True)  # its dataset's slug
    params = models.JSONField(default=dict)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    foreground = models.BooleanField(default=False)  # run by a command, not by a worker

    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED, db_index=True)
    attempt = models.PositiveIntegerField(default=0)
    crashes = models.PositiveIntegerField(default=0)
    worker = models.CharField(max_length=300, blank=True)
    cancel_requested = models.BooleanField(default=False)

    stage = models.TextField(blank=True)
    done = models.BigIntegerField(default=0)
    total = models.BigIntegerField(default=0)
    seconds_left = models.FloatField(null=True)
    log = models.TextField(blank=True)
    state = models.JSONField(default=dict)  # where to resume
    result = models.JSONField(default=dict)
    link = models.TextField(blank=True)  # the page that shows the result
    error = models.TextField(blank=True)

    created_at = models.DateTimeField(auto_now_add=True)
    sent_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    heartbeat_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]

    def get_absolute_url(self) -> str:
        return reverse("job", args=[self.pk])

    @property
    def is_active(self) -> bool:
        return self.status in self.ACTIVE

    @property
    def can_retry(self) -> bool:
        return self.status in self.STOPPED

    @property
    def seconds_taken(self) -> float | None:
        if self.started_at is None:
            return None
        return ((self.finished_at or timezone.now()) - self.started_at).total_seconds()

    @property
    def has_no_worker(self) -> bool:
        alive = Worker.objects.filter(queue=self.queue, heartbeat_at__gt=heartbeat_cutoff())
        return self.status == self.Status.QUEUED and not self.foreground and not alive.exists()


class Scope(Protocol):
    """A dataset, as far as this app knows one."""

    @property
    def slug(self) -> str: ...

    @property
    def created_at(self) -> datetime: ...


def jobs_of(dataset: Scope) -> models.QuerySet[Job]:
    """Return the dataset's jobs, newest first, without any that ended before it took its slug.

    A job names its dataset by slug and not by id, because an import can start before its dataset exists.
    """
    return Job.objects.filter(scope=dataset.slug).exclude(finished_at__lt=dataset.created_at)


class NumberEncoder(json.JSONEncoder):
    """Also writes NumPy's numbers, which models give."""

    def default(self, value: Any) -> Any:
        return value.item() if isinstance(value, np.generic) else super().default(value)


class Part(models.Model):
    """A piece of a running job that is offered to other workers."""

    class Status(models.TextChoices):
        OFFERED = "offered"
        RUNNING = "running"
        DONE = "done"
        ABANDONED = "abandoned"  # its helper died or failed, so the job's own worker does it

    job = models.ForeignKey(Job, models.CASCADE, related_name="parts")
    kind = models.CharField(max_length=50)
    params = models.JSONField()  # what all its fellow parts share
    items = models.JSONField()
    status = models.CharField(max_length=10, choices=Status, default=Status.OFFERED)
    worker = models.CharField(max_length=300, blank=True)
    heartbeat_at = models.DateTimeField(null=True)
    result = models.JSONField(null=True, encoder=NumberEncoder)


class Worker(models.Model):
    name = models.CharField(max_length=300, unique=True)
    queue = models.CharField(max_length=20)
    device = models.TextField(blank=True)
    memory = models.BigIntegerField(default=0)  # the device's bytes, or 0 if its test failed
    heartbeat_at = models.DateTimeField()

    @property
    def is_cpu(self) -> bool:
        return self.device.startswith("cpu")
