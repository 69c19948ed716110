"""A job's parts, with threads for helpers. benchmarks/workers.py has real workers, and kills one."""

import threading
from collections import Counter
from contextlib import closing
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from datasets.models import Suggestion
from tests.live import wait_until
from worker import parts
from worker.kinds import KINDS, JobKind, NoParams
from worker.models import Job, Part, Worker
from worker.recovery import worker_ended
from worker.registry import PART_KINDS
from worker.runner import run_job
from worker.services import cancel_job

ITEMS = list(range(100))


class Team:
    """Runs a job that doubles numbers, two to a part. Its worker starts once a helper has taken a part."""

    def __init__(self, monkeypatch):
        self.runs, self.threads, self.has_helper = Counter(), [], threading.Event()
        self.on_helper = lambda job, items: None
        monkeypatch.setitem(KINDS, "double", None)  # so that the kind is forgotten after the test
        JobKind("double", NoParams, role="admin", queue="models").handler(self.double)
        monkeypatch.setitem(PART_KINDS, "double", lambda job: lambda items: self.help(job, items))
        monkeypatch.setattr(parts, "invite_helper", self.invite)
        monkeypatch.setattr(parts, "_given_up", set())
        Worker.objects.create(name="another", queue="models", heartbeat_at=timezone.now())
        self.job = Job.objects.create(kind="double", queue="models")

    def invite(self, job):
        def help_with():
            with closing(connection):
                parts.help_with(job.pk)

        if not self.threads:
            self.threads.append(threading.Thread(target=help_with))
            self.threads[0].start()
            assert self.has_helper.wait(30)

    def help(self, job, items):
        self.has_helper.set()
        self.runs["helper", items[0]] += 1
        self.on_helper(job, items)
        return [2 * each for each in items]

    def double(self, job, params):
        def work(items):
            self.runs["own", items[0]] += 1
            job.progress(0, len(items), "Doubling")
            return [2 * each for each in items]

        found = parts.in_parts(job, ITEMS, size=2, work=work, kind="double", params={}, stage="Doubling")
        return {"doubled": [each for part in found for each in part]}

    def run(self):
        run_job(self.job.pk)
        self.threads[0].join(30)
        assert not self.threads[0].is_alive() and not Part.objects.exists()
        self.job.refresh_from_db()
        return self.job


@pytest.fixture
def team(transactional_db, monkeypatch):
    return Team(monkeypatch)


@pytest.mark.also_on_postgres
def test_each_part_is_done_once_and_the_results_keep_their_order(team):
    job = team.run()
    assert job.result == {"doubled": [2 * each for each in ITEMS]} and job.done == job.total == 100
    assert team.runs["helper", 0] == 1 and sorted(first for _, first in team.runs.elements()) == ITEMS[::2]


@pytest.mark.also_on_postgres
@pytest.mark.parametrize("mishap", ["fails", "stalls", "is reported dead"])
def test_a_part_that_its_helper_does_not_finish_is_done_again_once(team, mishap):
    late_writes = []

    def on_helper(job, items):
        if mishap == "fails":
            raise MemoryError
        if mishap == "stalls":
            job.held().update(heartbeat_at=timezone.now() - timedelta(hours=1))
        else:
            job.held().update(worker="another")
            worker_ended(name="another", crashed=True)
        wait_until(lambda: team.runs["own", 0])
        with job.writing():
            late_writes.append(items)

    team.on_helper = on_helper
    job = team.run()
    assert job.result == {"doubled": [2 * each for each in ITEMS]} and job.attempt == 1
    assert (team.runs["helper", 0], team.runs["own", 0], team.runs.total(), late_writes) == (1, 1, 51, [])
    assert "done again here" in job.log and ("ran out of memory" in job.log) == (mishap == "fails")


def test_cancelling_stops_the_helpers_too(team):
    def on_helper(job, items):
        cancel_job(job=team.job)
        wait_until(lambda: job.progress(0, 0))

    team.on_helper = on_helper
    job = team.run()
    assert job.status == "cancelled" and "stopped helping" not in job.log


def test_a_helper_leaves_for_a_job_that_someone_started(team):
    team.on_helper = lambda job, items: Job.objects.create(kind="double", queue="models")
    assert team.run().status == "done"
    assert [first for who, first in team.runs if who == "helper"] == [0]


def test_a_helper_writes_the_same_suggestions_as_the_jobs_own_worker(demo, tiny_encoders, moco, monkeypatch):
    def stored():
        return sorted(Suggestion.objects.values_list("image", "rank", "text", "confidence", "prefill"))

    alone = moco("precaption", "demo", "--split=train"), stored()
    Suggestion.objects.all().delete()
    Worker.objects.create(name="another", queue="models", heartbeat_at=timezone.now())
    monkeypatch.setattr("captioning.suggestions.jobs.precaption.MAX_IMAGES_PER_PART", 5)
    # Here an invitation is answered at once, so the helper does every part, and leaves when none is on offer.
    monkeypatch.setattr(
        parts, "someone_waits", lambda queue: not Part.objects.filter(status="offered").exists()
    )
    job = Job.objects.get(pk=moco("precaption", "demo", "--split=train", "--queue")["job"])
    assert "is helping" in job.log and "stopped" not in job.log and job.result == alone[0]
    assert [row[:3] for row in stored()] == [row[:3] for row in alone[1]]
