"""Queries for a dataset's progress. Captions are counted as an export counts them."""

from dataclasses import dataclass

from django.db.models import Count, Q, Sum
from django.db.models.functions import Least

from datasets.models import Dataset, Split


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


def progress_by_split(dataset: Dataset) -> list[Progress]:
    target = dataset.captions_per_image
    rows = (
        dataset.images.filter(excluded=False)
        .values_list("split")
        .annotate(
            images=Count("id"),
            captioned=Count("id", filter=Q(caption_count__gt=0)),
            written=Sum("caption_count"),
            filled=Sum(Least("caption_count", target)),
            wanted=Count("id") * target,
        )
    )
    return sorted((Progress(*row) for row in rows), key=lambda each: Split.values.index(each.name))


def total_progress(splits: list[Progress]) -> Progress:
    fields = ("images", "captioned", "captions", "filled", "wanted")
    return Progress("all", *(sum(getattr(split, field) for split in splits) for field in fields))
