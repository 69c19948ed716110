"""What each person did between two dates, from the daily tallies. Days go by MOCO_TIME_ZONE."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date

from django.db.models import Sum

from datasets.core.tables import Table
from datasets.models import Dataset, User
from moco_common.errors import MocoError

_WRITING = ["captions", "seconds"]
_REVIEWING = ["approvals", "returns", "reviews", "judgements"]


@dataclass(frozen=True)
class WorkRecord:
    user: User
    captions: int = 0
    seconds: float = 0.0
    approvals: int = 0
    returns: int = 0
    reviews: int = 0
    judgements: int = 0


def work_records(
    dataset: Dataset, first: date | None, last: date | None, *, only: User | None = None
) -> list[WorkRecord]:
    """Return a record for each person who did anything from the first day to the last, both included."""
    if first and last and first > last:
        raise MocoError("The first day comes after the last.")
    limits = {"day__gte": first, "day__lte": last, "user": only}
    lookups = {name: value for name, value in limits.items() if value}
    totals: dict[int, dict[str, float]] = defaultdict(dict)
    for days, fields in ((dataset.work_days, _WRITING), (dataset.review_days, _REVIEWING)):
        by_person = days.filter(**lookups).values_list("user").order_by()
        for user_id, *sums in by_person.annotate(*(Sum(field) for field in fields)):
            totals[user_id] |= zip(fields, sums, strict=True)
    people = User.objects.filter(id__in=[pk for pk, own in totals.items() if any(own.values())])
    return [WorkRecord(user, **totals[user.pk]) for user in people.order_by("username")]  # type: ignore[arg-type]


def record_table(records: list[WorkRecord], first: date | None, last: date | None) -> Table:
    header = [
        "Person",
        "From",
        "To",
        "Captions",
        "Approvals",
        "Returns",
        "Reviews",
        "Judgements",
        "Working seconds",
    ]
    days = [day.isoformat() if day else "" for day in (first, last)]
    rows: list[list[str | int]] = [
        [
            record.user.username,
            *days,
            record.captions,
            record.approvals,
            record.returns,
            record.reviews,
            record.judgements,
            round(record.seconds),
        ]
        for record in records
    ]
    return Table(header, rows)
