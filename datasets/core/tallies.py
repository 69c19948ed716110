"""Adds to people's daily tallies. It is plain SQL, because a submit waits for it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from typing import NamedTuple

from django.db import connection
from django.utils import timezone

from datasets.models import Caption, ReviewDay, User, WorkDay

_REVIEW_FIELDS = ["approvals", "returns", "reviews", "judgements"]
_FOR_THE_AUTHOR = {Caption.Status.APPROVED.value: "approvals", Caption.Status.RETURNED.value: "returns"}


class StatusChange(NamedTuple):
    dataset_id: int
    author_id: int | None
    old: str
    new: str


def count_caption(dataset_id: int, caption: Caption) -> None:
    assert caption.author_id
    amounts = {"captions": 1, "seconds": caption.seconds or 0.0}
    _add(
        WorkDay._meta.db_table, dataset_id, caption.author_id, timezone.localdate(caption.created_at), amounts
    )


def count_judgement(dataset_id: int, user: User, moment: datetime) -> None:
    _add_reviewing({(dataset_id, user.pk): Counter(judgements=1)}, moment)


def count_decisions(changes: Iterable[StatusChange], user: User | None, moment: datetime) -> None:
    """Count each approval, return or deletion of a caption that someone else wrote, for both people."""
    totals: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)
    for dataset_id, author_id, old, new in changes:
        # Deleting imported captions is tidying, and no review.
        is_decision = new in _FOR_THE_AUTHOR or (new == Caption.Status.DELETED and author_id)
        if user is None or user.pk == author_id or new == old or not is_decision:
            continue
        totals[dataset_id, user.pk]["reviews"] += 1
        if author_id and new in _FOR_THE_AUTHOR:
            totals[dataset_id, author_id][_FOR_THE_AUTHOR[new]] += 1
    _add_reviewing(totals, moment)


def _add_reviewing(totals: Mapping[tuple[int, int], Counter[str]], moment: datetime) -> None:
    # In one order, so that two people who review each other do not lock each other out.
    for (dataset_id, user_id), own in sorted(totals.items()):
        amounts = {field: own[field] for field in _REVIEW_FIELDS}
        _add(ReviewDay._meta.db_table, dataset_id, user_id, timezone.localdate(moment), amounts)


def _add(table: str, dataset_id: int, user_id: int, day: date, amounts: Mapping[str, float]) -> None:
    additions = ", ".join(f"{field} = {table}.{field} + excluded.{field}" for field in amounts)
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {table} (dataset_id, user_id, day, {', '.join(amounts)}) "
            f"VALUES (%s, %s, %s{', %s' * len(amounts)}) "
            f"ON CONFLICT (dataset_id, user_id, day) DO UPDATE SET {additions}",
            [dataset_id, user_id, connection.ops.adapt_datefield_value(day), *amounts.values()],
        )
