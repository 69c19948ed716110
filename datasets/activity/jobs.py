"""Undoing an activity: at once when it is small, else as a job."""

import itertools
from contextlib import AbstractContextManager
from dataclasses import dataclass

from django.urls import reverse

from datasets.bulk.jobs import BULK, MAX_IMAGES_AT_ONCE
from datasets.edits.changes import BATCH, undo_activity
from datasets.models import Activity, Role, User
from moco_common.errors import MocoError
from worker.context import JobContext
from worker.kinds import JobKind
from worker.models import Job


@dataclass(frozen=True)
class UndoParams:
    activity: int


UNDO = JobKind("undo", UndoParams, role=Role.REVIEWER)


def undo(*, activity: Activity, user: User) -> Activity | Job:
    running = BULK.of(activity.dataset).filter(status__in=Job.ACTIVE)
    if running.filter(state__activity=activity.pk).exists():
        raise MocoError("This is still being done. Wait for it, or cancel its job first.")
    if activity.changes.filter(undone=False).count() > MAX_IMAGES_AT_ONCE:
        title = f"Undo: {activity.title}"
        link = reverse("activity", args=[activity.dataset.slug])
        return UNDO.start(
            UndoParams(activity.pk), dataset=activity.dataset, title=title, user=user, link=link
        )
    undo_activity(activity=activity, user=user)
    return activity


@UNDO.handler
def undo_job(job: JobContext, params: UndoParams) -> dict[str, int]:
    activity = Activity.objects.get(pk=params.activity)
    total = activity.changes.filter(undone=False).count()
    done = itertools.count(0, BATCH)

    def writing() -> AbstractContextManager:
        job.progress(min(next(done), total), total, "Undoing")
        return job.writing()

    undo_activity(activity=activity, user=job.row.created_by, writing=writing)
    return {"spared": activity.spared}
