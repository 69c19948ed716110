"""Queries for a dataset's progress. Captions are counted as an export counts them."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from django.db.models import Count, Q, Sum
from django.utils import timezone

from datasets.core.counts import cached_count
from datasets.core.twins import is_spare
from datasets.models import Dataset, Split, User

MAX_CHART_POINTS = 30


@dataclass(frozen=True)
class Progress:
    name: str
    images: int
    captioned: int
    captions: int
    filled: int  # captions within their image's target
    wanted: int

    @property
    def left(self) -> int:
        return self.wanted - self.filled

    @property
    def percent(self) -> int:
        return 100 * self.filled // self.wanted if self.wanted else 0


@cached_count(above_images=20_000)
def image_counts(dataset: Dataset) -> list[list[Any]]:
    """Return rows of a split, whether excluded, a number of captions, and how many images are like that."""
    rows = dataset.images.values_list("split", "excluded", "caption_count").annotate(Count("id")).order_by()
    return [list(row) for row in rows]


@cached_count(above_images=20_000)
def spare_counts(dataset: Dataset) -> list[list[Any]]:
    """Return rows of a split, a number of captions, and how many spares of identical files are like that."""
    images = dataset.images.filter(excluded=False).order_by()
    repeated = images.values("sha256").annotate(files=Count("id")).filter(files__gt=1).values("sha256")
    spares = images.filter(is_spare(), sha256__in=repeated)
    return [list(row) for row in spares.values_list("split", "caption_count").annotate(Count("id"))]


def progress_by_split(dataset: Dataset, *, cached: bool = False) -> list[Progress]:
    """With `cached`, a large dataset answers at once, from its last count."""
    target = dataset.captions_per_image
    counts = image_counts(dataset) if cached else image_counts.exact(dataset)
    found = defaultdict(list)
    for split, excluded, captions, images in counts:
        if not excluded:
            captioned = images if captions else 0
            filled = images * min(captions, target)
            found[split].append([images, captioned, images * captions, filled, images * target])
    for split, captions, images in spare_counts(dataset) if cached else spare_counts.exact(dataset):
        if split in found:
            # Nobody is asked for these.
            found[split].append([0, 0, 0, 0, -images * max(target - captions, 0)])
    return [
        Progress(name, *map(sum, zip(*found[name], strict=True))) for name in Split.values if name in found
    ]


def excluded_count(dataset: Dataset) -> int:
    return sum(images for _, excluded, _, images in image_counts(dataset) if excluded)


def total_progress(splits: list[Progress]) -> Progress:
    fields = ("images", "captioned", "captions", "filled", "wanted")
    return Progress("all", *(sum(getattr(split, field) for split in splits) for field in fields))


def written_by(dataset: Dataset, user: User) -> dict[str, int]:
    """Return how many captions the person has written `today` and in `all`."""
    today = timezone.localdate()
    return dataset.work_days.filter(user=user).aggregate(
        today=Sum("captions", filter=Q(day=today), default=0),
        all=Sum("captions", default=0),
    )


def written_over_time(dataset: Dataset) -> list[tuple[date, int]]:
    """Return evenly spaced days, from before the first to today, with the team's captions up to each."""
    days = dict(dataset.work_days.values_list("day").annotate(Sum("captions")).order_by())
    if not any(days.values()):
        return []
    last = max(timezone.localdate(), *days)
    span = (last - min(days)).days + 1
    gap = -(-span // MAX_CHART_POINTS)
    shown = [last - timedelta(back) for back in reversed(range(0, span + gap, gap))]
    return [(end, sum(count for day, count in days.items() if day <= end)) for end in shown]
