"""Queries for jobs."""

from typing import Any

from django.db.models import QuerySet

from worker.models import Job


def visible_jobs(user: Any) -> QuerySet[Job]:
    return Job.objects.all() if user.is_admin else Job.objects.filter(created_by=user)
