from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils import timezone

from datasets.core.counts import cached_count
from datasets.core.navigation import Todo, link, todo_source
from datasets.models import Caption, Dataset, Role, User
from datasets.review.records import team_stats
from datasets.review.selectors import open_flags, waiting_counts

CONCERNS_SHOWN_FOR = timedelta(days=7)  # after a person's last work


@todo_source(order=0)
def returned_work(dataset: Dataset, user: User) -> Iterator[Todo]:
    returned = user.captions.filter(
        status=Caption.Status.RETURNED, image__dataset=dataset, image__excluded=False
    )
    if count := returned.exclude(image__in=open_flags(dataset).values("image")).count():
        text = f"{count:,} caption{pluralize(count, ' was,s were')} returned to you."
        yield Todo(text, "Rework", link("editor", dataset), count)


@todo_source(order=10, min_role=Role.REVIEWER)
def waiting_for_review(dataset: Dataset, user: User) -> Iterator[Todo]:
    if count := open_flags(dataset).values("image").distinct().count():
        text = f"{count:,} flagged image{pluralize(count, ' waits,s wait')} for an answer."
        yield Todo(text, "Answer", link("flagged", dataset), count)
    counts = waiting_counts(dataset, user)
    if count := counts["sample"]:
        text = f"{count:,} caption{pluralize(count, ' waits,s wait')} for review."
        yield Todo(text, "Review", link("review", dataset, "?order=risk"), count)
    if count := counts["late"]:
        text = f"{count:,} late caption{pluralize(count, ' waits,s wait')} for a decision."
        yield Todo(text, "Decide", link("review", dataset, "?queue=late"), count)


@cached_count(above_images=2000)
def recent_concerns(dataset: Dataset) -> list[list[Any]]:
    """Return the id, the name and the first concern of each flagged person who has worked lately."""
    since = timezone.localdate() - CONCERNS_SHOWN_FOR
    if not dataset.work_days.filter(day__gte=since).exists():
        return []
    return [
        [stats.user.pk, name, stats.concerns[0]]
        for name, stats in team_stats(dataset)[1].items()
        if stats.user and stats.concerns and max(stats.days) >= since
    ]


@todo_source(order=5, min_role=Role.REVIEWER, in_sidebar=False)
def flagged_people(dataset: Dataset, user: User) -> Iterator[Todo]:
    for pk, name, concern in recent_concerns(dataset):
        url = reverse("team-member", args=[dataset.slug, pk])
        yield Todo(f"{name} may be working carelessly. {concern}", "See their work", url)
