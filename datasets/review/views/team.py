"""The team's pace. Deleted captions count as work done; imported and template captions do not."""

from datetime import timedelta

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from datasets.browse.selectors import progress_by_split, total_progress
from datasets.core.permissions import dataset_page
from datasets.core.views import chart_of
from datasets.models import Dataset, Role
from datasets.review.selectors import team_stats

CHART_DAYS = 21


@dataset_page(Role.REVIEWER)
@require_safe
def team_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    team, people = team_stats(dataset)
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
            "daily": chart_of("column", "Captions a day", "", "captions", points),
        }
    return render(request, "review/team.html", context)
