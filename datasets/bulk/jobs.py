"""Doing bulk work: at once when it is small, else as a job."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction
from django.urls import reverse

from datasets.bulk.actions import Options, action_title, plan
from datasets.core.selectors import dataset_of
from datasets.edits.changes import BATCH, apply_edits
from datasets.models import Activity, Dataset, Role, User
from moco_common.errors import MocoError
from worker.context import JobContext
from worker.kinds import JobKind
from worker.models import Job

MAX_IMAGES_AT_ONCE = 1000


@dataclass(frozen=True)
class BulkParams:
    action: str
    options: Options
    images: list[int]


BULK = JobKind("bulk", BulkParams, role=Role.REVIEWER)


def run_bulk_action(
    *, dataset: Dataset, user: User, action: str, options: Options, image_ids: Sequence[int]
) -> Activity | Job:
    title = action_title(action, options)
    if len(image_ids) > MAX_IMAGES_AT_ONCE:
        params = BulkParams(action, options, list(image_ids))
        link = reverse("activity", args=[dataset.slug])
        return BULK.start(params, dataset=dataset, title=title, user=user, link=link)
    edits = list(plan(action, options, image_ids))
    with transaction.atomic():
        activity = Activity(dataset=dataset, user=user, title=title)
        if edits:
            activity.save()
            apply_edits(activity=activity, edits=edits)
    return activity


@BULK.handler
def bulk_job(job: JobContext, params: BulkParams) -> dict[str, int]:
    job.progress(0, 0, "Working out the changes")
    edits = list(plan(params.action, params.options, params.images))
    if "activity" not in job.state:
        if not edits:
            return {"images_changed": 0, "captions_changed": 0}
        with job.writing():
            fields = {"dataset": dataset_of(job), "user": job.row.created_by, "title": job.row.title}
            job.save_state(activity=Activity.objects.create(**fields).pk)
    activity = Activity.objects.get(pk=job.state["activity"])
    if activity.changes.filter(undone=True).exists():
        raise MocoError("What this job had done was undone. Start it again from the grid.")
    # An earlier attempt's captions must not be rewritten twice.
    done = set(activity.changes.values_list("image_id", "caption_id"))
    edits = [edit for edit in edits if (edit.image_id, edit.caption_id) not in done]
    for first in range(0, len(edits), BATCH):
        job.progress(first, len(edits), "Saving the changes")
        with job.writing():
            apply_edits(activity=activity, edits=edits[first : first + BATCH])
    return {"images_changed": activity.image_count, "captions_changed": activity.caption_count}
