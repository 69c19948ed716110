"""The record of work equals a count made from the captions themselves."""

import csv
import io
import random
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from importlib import import_module
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from django.apps import apps
from django.utils import timezone

from datasets.activity.jobs import undo
from datasets.bulk.jobs import run_bulk_action
from datasets.edits.captions import history
from datasets.models import Caption, ReviewDay, WorkDay
from datasets.review.services import decide
from datasets.team.services import send_back_work
from datasets.team.work_record import work_records
from tests.api.test_routes import Api

pytestmark = pytest.mark.also_on_postgres

ZONE = ZoneInfo("Asia/Kolkata")
MIDNIGHT = datetime(2026, 3, 2, tzinfo=ZONE).astimezone(UTC)  # It is still 1 March in UTC.
FIRST, SECOND = date(2026, 3, 1), date(2026, 3, 2)


@pytest.fixture
def night_shift(dataset, add_image, write, annotator, colleague, reviewer, settings, monkeypatch):
    """Three people write 120 captions from an hour before midnight on, and one of them reviews."""
    settings.TIME_ZONE = ZONE.key
    now = MIDNIGHT - timedelta(hours=1)

    class Clock(datetime):
        @classmethod
        def now(cls, tz=None):
            return now

    monkeypatch.setattr(timezone, "datetime", Clock)
    chance = random.Random(0)
    for number in range(120):
        add_image(sha256=f"{number:064}")
        author = annotator if number % 10 else chance.choice([colleague, reviewer])
        caption = write(f"A road with {number} cars.", author, seconds=chance.randint(3, 30))
        now += timedelta(minutes=1)
        action = chance.choice(["approve", "fix", "delete", None])
        if action and author != reviewer:
            decide(caption=caption, user=reviewer, version=1, action=action, text=f"Mended {number}.")
    send_back_work(dataset=dataset, author=annotator, user=reviewer, note="Count again.")


def counted(first, last):
    totals = Counter()
    for caption in Caption.objects.all():
        author = caption.author.username
        if first <= caption.created_at.astimezone(ZONE).date() <= last:
            totals[author, "captions"] += 1
            totals[author, "seconds"] += caption.seconds
        for new, old in pairwise(history(caption)):
            is_in_range = first <= new.changed_at.astimezone(ZONE).date() <= last
            if is_in_range and new.status != old.status and new.changed_by != caption.author:
                totals[new.changed_by.username, "reviews"] += 1
                totals[author, "approvals"] += new.status == "approved"
                totals[author, "returns"] += new.status == "returned"
    return +totals


def recorded(user, first, last):
    rows = Api(user)("GET", f"datasets/fields/team/record/?from={first}&to={last}")["results"]
    names = ["captions", "seconds", "approvals", "returns", "reviews"]
    return {(row["username"], name): row[name] for row in rows for name in names if row[name]}


def test_it_equals_a_count_on_each_side_of_midnight(night_shift, reviewer):
    ranges = [(FIRST, FIRST), (SECOND, SECOND), (FIRST, SECOND)]
    expected = [counted(*days) for days in ranges]
    assert [recorded(reviewer, *days) for days in ranges] == expected
    assert expected[0]["annotator", "captions"] == 54
    assert expected[2]["annotator", "captions"] == 108 and expected[1]["annotator", "returns"]

    # The upgrade arrives at the same from the captions' history.
    ReviewDay.objects.all().delete()
    WorkDay.objects.update(seconds=0)
    for operation in import_module("datasets.migrations.0020_tally_past_work").Migration.operations:
        operation.code(apps, None)
    assert [recorded(reviewer, *days) for days in ranges] == expected


def test_annotators_get_their_own_and_reviewers_a_table_of_all(night_shift, annotator, reviewer, signed_in):
    assert {name for name, _ in recorded(annotator, FIRST, SECOND)} == {"annotator"}

    def table(user, page):
        response = signed_in(user).get(f"/datasets/fields/{page}/?from={FIRST}&to={FIRST}&download=csv")
        rows = csv.DictReader(io.StringIO(response.getvalue().decode("utf-8-sig")))
        return {row["Person"]: int(row["Captions"]) for row in rows}

    assert table(annotator, "my-work") == {"annotator": 54}
    assert sum(table(reviewer, "team").values()) == 60
    backwards = signed_in(reviewer).get(f"/datasets/fields/team/?from={SECOND}&to={FIRST}&download=csv")
    assert "The first day comes after the last." in backwards.text


def test_an_undo_is_no_new_work(dataset, add_image, write, reviewer):
    image = add_image()
    decide(caption=write("A road with cars."), user=reviewer, version=1, action="approve")
    options = {"note": "Again."}
    activity = run_bulk_action(
        dataset=dataset, user=reviewer, action="send_back", options=options, image_ids=[image.pk]
    )
    before = work_records(dataset, None, None)
    undo(activity=activity, user=reviewer)
    assert work_records(dataset, None, None) == before
