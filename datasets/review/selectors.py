"""Queries for the review queues, and the team's pace."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date, timedelta
from statistics import median

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from datasets.models import Caption, Dataset, Flag, Origin, Revision, User


def waiting_captions(dataset: Dataset, user: User, queue: str) -> QuerySet[Caption]:
    """Return the captions in a review queue: "sample" (the dataset's share), "all", "late" or "returned"."""
    captions = Caption.objects.filter(image__dataset=dataset, image__excluded=False)
    if not user.is_admin:
        captions = captions.exclude(author=user)
    if queue in (Caption.Status.LATE, Caption.Status.RETURNED):
        return captions.filter(status=queue)
    captions = captions.filter(status=Caption.Status.SUBMITTED)
    if queue == "all":
        return captions
    # Multiplying spreads the sample evenly over the ids, and a larger share keeps the smaller one's captions.
    sampled = Q(lot__lt=dataset.review_percent)
    reworked = Exists(Revision.objects.filter(caption=OuterRef("pk"), status=Caption.Status.RETURNED))
    return captions.alias(lot=F("id") * 61 % 100).filter(sampled | reworked, author__isnull=False)


def open_flags(dataset: Dataset) -> QuerySet[Flag]:
    return Flag.objects.filter(image__dataset=dataset, resolved_at=None)


PACE_DAYS = 7


@dataclass
class WorkStats:
    days: Counter[date] = field(default_factory=Counter)
    origins: Counter[str] = field(default_factory=Counter)
    seconds: list[float] = field(default_factory=list)
    returned: int = 0

    @property
    def captions(self) -> int:
        return self.days.total()

    @property
    def per_day(self) -> float:
        """Return the mean number of captions over the days that have any."""
        return self.captions / len(self.days)

    @property
    def median_seconds(self) -> float | None:
        return median(self.seconds) if self.seconds else None

    @property
    def percentages(self) -> list[float]:
        """Return the percentages of captions that were accepted, edited, typed and returned."""
        counts = [self.origins[origin] for origin in (Origin.ACCEPTED, Origin.EDITED, Origin.TYPED)]
        return [100 * count / self.captions for count in (*counts, self.returned)]

    def recent_pace(self, today: date) -> float:
        """Return the captions per calendar day over the last week, or since work began."""
        span = min(PACE_DAYS, (today - min(self.days)).days + 1)
        return sum(self.days[today - timedelta(back)] for back in range(span)) / span


def team_stats(dataset: Dataset) -> tuple[WorkStats, dict[str, WorkStats]]:
    team = WorkStats()
    people: dict[str, WorkStats] = defaultdict(WorkStats)
    was_returned = Exists(Revision.objects.filter(caption=OuterRef("pk"), status=Caption.Status.RETURNED))
    captions = Caption.objects.filter(image__dataset=dataset, author__isnull=False)
    rows = captions.values_list("author__username", "created_at", "origin", "seconds", "status", was_returned)
    zone = timezone.get_current_timezone()
    for name, created_at, origin, seconds, status, returned_before in rows.iterator():
        for tally in (team, people[name]):
            tally.days[created_at.astimezone(zone).date()] += 1
            tally.origins[origin] += 1
            tally.returned += returned_before or status == Caption.Status.RETURNED
            if seconds is not None:
                tally.seconds.append(seconds)
    return team, dict(sorted(people.items()))
