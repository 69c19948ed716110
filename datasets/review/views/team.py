"""The team's pace. Deleted captions count as work done; imported and template captions do not."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date, timedelta
from statistics import median

from django.db.models import Exists, OuterRef
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from datasets.browse.selectors import progress_by_split, total_progress
from datasets.core.permissions import dataset_page
from datasets.models import Caption, Dataset, Origin, Revision, Role

PACE_DAYS = 7
CHART_DAYS = 21


@dataclass
class Tally:
    days: Counter[date] = field(default_factory=Counter)
    origins: Counter[str] = field(default_factory=Counter)
    seconds: list[float] = field(default_factory=list)
    returned: int = 0

    @property
    def captions(self) -> int:
        return self.days.total()

    @property
    def per_day(self) -> float:
        """Over the days with any caption."""
        return self.captions / len(self.days)

    @property
    def median_seconds(self) -> float | None:
        return median(self.seconds) if self.seconds else None

    @property
    def percentages(self) -> list[float]:
        """Accepted, edited, typed and returned."""
        counts = [self.origins[origin] for origin in (Origin.ACCEPTED, Origin.EDITED, Origin.TYPED)]
        return [100 * count / self.captions for count in (*counts, self.returned)]

    def recent_pace(self, today: date) -> float:
        """Captions a calendar day over the last week, or since work began."""
        span = min(PACE_DAYS, (today - min(self.days)).days + 1)
        return sum(self.days[today - timedelta(back)] for back in range(span)) / span


def tally_team(dataset: Dataset) -> tuple[Tally, dict[str, Tally]]:
    team = Tally()
    people: dict[str, Tally] = defaultdict(Tally)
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


@dataset_page(Role.REVIEWER)
@require_safe
def team_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    team, people = tally_team(dataset)
    context = {"dataset": dataset, "team": team, "people": people}
    if people:
        today = timezone.localdate()
        left, pace = total_progress(progress_by_split(dataset)).left, team.recent_pace(today)
        days = [today - timedelta(back) for back in reversed(range(CHART_DAYS))]
        points = [{"x": f"{day.day} {day:%b}", "y": team.days[day]} for day in days]
        context |= {
            "left": left,
            "pace": pace,
            "days_left": left / pace if pace else None,
            "seconds_left": left * team.median_seconds if left and team.median_seconds else None,
            "daily": {
                "type": "column",
                "title": "Captions a day",
                "y": "captions",
                "series": [{"points": points}],
            },
        }
    return render(request, "review/team.html", context)
