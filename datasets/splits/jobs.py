"""A split as a job, for a dataset whose search for copies would keep a page waiting."""

from typing import Any

from datasets.core.selectors import dataset_of
from datasets.models import Role
from datasets.splits.options import SplitOptions
from datasets.splits.services import split_dataset
from worker.context import JobContext
from worker.kinds import JobKind

SPLIT = JobKind("split", SplitOptions, role=Role.ADMIN)


@SPLIT.handler
def run_split(job: JobContext, options: SplitOptions) -> dict[str, Any]:
    user = job.row.created_by
    return split_dataset(dataset=dataset_of(job), options=options, user=user, progress=job.progress)._asdict()
