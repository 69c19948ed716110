"""The team's page and each person's. Deleted captions count as work done; imported ones do not."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_safe

from datasets.core.permissions import current_user, dataset_page, withheld_images
from datasets.core.progress import progress_by_split, total_progress
from datasets.core.selectors import past_and_present_members
from datasets.core.tables import download
from datasets.core.views import chart_of, refusal_on
from datasets.edits.descriptions import describe_counts
from datasets.models import Activity, Caption, CaptionFit, Claim, Dataset, Role, User
from datasets.review.records import LATEST, WorkStats, team_stats
from datasets.review.selectors import unreviewed_work
from datasets.team.forms import PeriodForm
from datasets.team.services import send_back_work
from datasets.team.work_record import record_table, work_records

CHART_DAYS = 21
LATEST_SHOWN = 12


@dataset_page(Role.REVIEWER)
@require_safe
def team_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    record = _record(request, dataset)
    if file := _record_download(request, dataset, record):
        return file
    team, people = team_stats(dataset)
    context: dict[str, Any] = {"dataset": dataset, "team": team, "people": people, "latest": LATEST, **record}
    context["flagged"] = [stats for stats in people.values() if stats.concerns]
    if people:
        today = timezone.localdate()
        left = total_progress(progress_by_split(dataset, cached=True)).left
        pace = team.recent_pace(today)
        context |= {
            "left": left,
            "pace": pace,
            "days_left": left / pace if pace else None,
            "seconds_left": left * team.median_seconds if left and team.median_seconds else None,
            "daily": _daily_chart(team),
        }
    return render(request, "team/team.html", context)


def _record(request: HttpRequest, dataset: Dataset, only: User | None = None) -> dict[str, Any]:
    """Return the context of the record of work, for the days in the page's address."""
    period = PeriodForm(request.GET)
    records = []
    if period.is_valid():
        with refusal_on(period):
            records = work_records(dataset, *period.days, only=only)
    return {"period": period, "records": records, "time_zone": settings.TIME_ZONE}


def _record_download(request: HttpRequest, dataset: Dataset, record: dict[str, Any]) -> HttpResponse | None:
    if "download" not in request.GET or record["period"].errors:
        return None
    return download(record_table(record["records"], *record["period"].days), f"{dataset.slug}-work", "csv")


def _daily_chart(stats: WorkStats) -> dict[str, Any]:
    days = [timezone.localdate() - timedelta(back) for back in reversed(range(CHART_DAYS))]
    points = [{"x": f"{day.day} {day:%b}", "y": stats.days[day]} for day in days]
    return chart_of("column", "Captions a day", "", "captions", points) | {"height": 200}


@dataset_page()
@require_safe
def own_work(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    return _person_response(request, dataset, current_user(request))


@dataset_page(Role.REVIEWER)
def person_page(request: HttpRequest, dataset: Dataset, user_id: int) -> HttpResponse:
    person = get_object_or_404(past_and_present_members(dataset), pk=user_id)
    if request.method != "POST":
        return _person_response(request, dataset, person)
    note = request.POST.get("note", "")
    done = send_back_work(dataset=dataset, author=person, user=current_user(request), note=note)
    if isinstance(done, Activity):
        messages.success(request, f"{describe_counts(done)} went back to {person}. You can undo that here.")
    return redirect("activity", dataset.slug)


def _person_response(request: HttpRequest, dataset: Dataset, person: User) -> HttpResponse:
    record = _record(request, dataset, only=person)
    if file := _record_download(request, dataset, record):
        return file
    user = current_user(request)
    team, people = team_stats(dataset)
    stats = people.get(person.username, WorkStats(person))
    claims = dataset.claims.filter(user=person, state=Claim.State.SUBMITTED, is_rework=False)
    latest = claims.exclude(image__in=withheld_images(user, dataset)).order_by("-id")[:LATEST_SHOWN]
    captions = Caption.objects.filter(id__in=list(latest.values_list("caption", flat=True)))
    context = {
        **record,
        "person": person,
        "stats": stats,
        "team": team,
        "daily": _daily_chart(stats),
        "captions": captions.select_related("image", "fit").order_by("-id"),
        "poor": CaptionFit.POOR,
        "has_unreviewed": user.can_review and unreviewed_work(dataset, person).exists(),
    }
    return render(request, "team/person.html", context)
