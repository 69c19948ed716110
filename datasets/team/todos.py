from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.urls import reverse
from django.utils import timezone

from datasets.core.counts import cached_count
from datasets.core.navigation import Todo, todo_source
from datasets.models import Dataset, Role, User
from datasets.review.records import team_stats

CONCERNS_SHOWN_FOR = timedelta(days=7)  # after a person's last work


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
