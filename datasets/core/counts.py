"""Counts over a whole dataset, at a cost that does not grow with it.

A small dataset is counted whenever someone asks. A large one gives its last result at once, and a job counts
again when that is over a minute old.
"""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

from django.utils import timezone

from datasets.core.selectors import dataset_of
from datasets.models import Dataset, Role, StoredCount
from worker.context import JobContext
from worker.kinds import JobKind, NoParams

FRESH = timedelta(minutes=1)
Value = TypeVar("Value")
_COUNTS: dict[str, "CachedCount"] = {}


COUNT = JobKind("count", NoParams, role=Role.ANNOTATOR)


class CachedCount(Generic[Value]):
    def __init__(self, count: Callable[[Dataset], Value], max_images: int) -> None:
        self.exact = count
        self.name = count.__name__
        self.max_images = max_images
        _COUNTS[self.name] = self

    def __call__(self, dataset: Dataset) -> Value:
        if not self._is_large(dataset):
            return self.exact(dataset)
        stored = dataset.stored_counts.filter(name=self.name).first()
        stored = stored or self.store(dataset, self.exact(dataset))
        if stored.counted_at < timezone.now() - FRESH:
            title = f"Count the work in {dataset.name}"
            COUNT.start_if_due(NoParams(), dataset=dataset, title=title, pause=FRESH)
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


def cached_count(*, above_images: int) -> Callable[[Callable[[Dataset], Value]], CachedCount[Value]]:
    """Decorate a function from a dataset to JSON values, to cache its result where there are more images."""
    return lambda count: CachedCount(count, above_images)


@COUNT.handler
def recount(job: JobContext, params: NoParams) -> None:
    dataset = dataset_of(job)
    for name in list(dataset.stored_counts.filter(name__in=_COUNTS).values_list("name", flat=True)):
        value = _COUNTS[name].exact(dataset)
        with job.writing():
            _COUNTS[name].store(dataset, value)
