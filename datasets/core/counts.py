"""Counts over a whole dataset, at a cost that does not grow with it.

A small dataset is counted whenever someone asks. A large one gives its last result at once, and a job counts
again when that is over a minute old.
"""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

from django.utils import timezone

from datasets.models import Dataset, StoredCount
from worker.context import JobContext
from worker.models import Job
from worker.registry import job_kind
from worker.services import start_job

COUNT_JOB = "count"
FRESH = timedelta(minutes=1)
Value = TypeVar("Value")
_COUNTS: dict[str, "KeptCount"] = {}


class KeptCount(Generic[Value]):
    def __init__(self, count: Callable[[Dataset], Value], max_images: int) -> None:
        self.exact, self.name, self.max_images = count, count.__name__, max_images
        _COUNTS[self.name] = self

    def __call__(self, dataset: Dataset) -> Value:
        if not self._is_large(dataset):
            return self.exact(dataset)
        stored = dataset.stored_counts.filter(name=self.name).first()
        stored = stored or self.store(dataset, self.exact(dataset))
        if stored.counted_at < timezone.now() - FRESH:
            _start_recount(dataset)
        return stored.value

    def counted_at(self, dataset: Dataset) -> datetime | None:
        """Return when the result was made, or None if the dataset is counted live."""
        time = dataset.stored_counts.filter(name=self.name).values_list("counted_at", flat=True).first()
        return time if time and self._is_large(dataset) else None

    def store(self, dataset: Dataset, value: Any) -> StoredCount:
        values = {"value": value, "counted_at": timezone.now()}
        return StoredCount.objects.update_or_create(dataset=dataset, name=self.name, defaults=values)[0]

    def _is_large(self, dataset: Dataset) -> bool:
        return bool(dataset.images.order_by().values("dataset")[self.max_images :][:1])


def kept_above(*, images: int) -> Callable[[Callable[[Dataset], Value]], KeptCount[Value]]:
    """Decorate a function from a dataset to JSON values, to keep its result where there are more images."""
    return lambda count: KeptCount(count, images)


def _start_recount(dataset: Dataset) -> None:
    earlier = Job.objects.filter(kind=COUNT_JOB, scope=dataset.slug)
    if not earlier.filter(status__in=Job.ACTIVE).exists():
        earlier.exclude(status__in=Job.ACTIVE).delete()  # One a minute would bury every other job.
        title, params = f"Count the work in {dataset.name}", {"dataset": dataset.pk, "background": True}
        start_job(kind=COUNT_JOB, title=title, params=params, scope=dataset.slug)


@job_kind(COUNT_JOB)
def recount(job: JobContext) -> None:
    dataset = Dataset.objects.get(pk=job.params["dataset"])
    for name in list(dataset.stored_counts.filter(name__in=_COUNTS).values_list("name", flat=True)):
        value = _COUNTS[name].exact(dataset)
        with job.writing():
            _COUNTS[name].store(dataset, value)
