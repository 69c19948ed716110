import errno
from datetime import timedelta

import pytest
from django.utils import timezone

from moco_common.errors import MocoError
from worker import recovery
from worker.kinds import KINDS, JobKind, NoParams
from worker.models import Job, Worker
from worker.runner import run_job
from worker.services import cancel_job, retry_job

pytestmark = pytest.mark.also_on_postgres

LONG_AGO = timezone.now() - timedelta(hours=1)


@pytest.fixture
def job_of(database, monkeypatch):
    """A waiting job that runs `function`."""

    def make(function, **fields):
        monkeypatch.setitem(KINDS, "test", None)  # so that the kind is forgotten after the test
        kind = JobKind("test", NoParams, role="admin")
        kind.handler(lambda job, params: function(job))
        job = kind.start(NoParams(), dataset=None, title="A test", foreground=True)
        Job.objects.filter(pk=job.pk).update(foreground=False, **fields)
        return job

    return make


def finished(job):
    run_job(job.pk)
    job.refresh_from_db()
    return job


def test_a_message_delivered_twice_runs_once(job_of):
    runs = []
    job = job_of(lambda context: runs.append(run_job(context.id)) or {"answer": 42})
    assert (finished(finished(job)).status, job.result, len(runs)) == ("done", {"answer": 42}, 1)


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (MocoError("No captions."), "No captions."),
        (OSError(errno.ENOSPC, "No space"), "The disk is full. Free some space and try again."),
        (KeyError("x"), "Unexpected KeyError: 'x'"),
    ],
)
def test_a_failure_has_a_readable_cause(error, cause, job_of, admin, signed_in):
    def fail(context):
        raise error

    job = finished(job_of(fail))
    assert (job.status, job.error) == ("failed", cause)
    assert "Retry" in signed_in(admin).get(job.get_absolute_url()).text


def test_a_cancelled_job_is_retried_from_its_place(job_of):
    done = []

    def count(context):
        for number in range(context.state.get("next", 0), 4):
            context.progress(number, 4, f"Step {number}")
            done.append(number)
            context.save_state(next=number + 1)
            if number == 1:
                cancel_job(job=context.row)

    job = finished(job_of(count))
    assert (job.status, done) == ("cancelled", [0, 1])
    retry_job(job=job)
    assert (finished(job).status, done) == ("done", [0, 1, 2, 3])


def test_a_stalled_attempt_cannot_write_after_its_successor(job_of):
    writers = []

    def stall_once(context):
        if context.row.attempt == 1:
            Job.objects.update(heartbeat_at=LONG_AGO)
            recovery.sweep()
        with context.writing():
            writers.append(context.row.attempt)

    assert (finished(job_of(stall_once)).status, writers) == ("done", [2])


def test_a_job_that_keeps_killing_its_worker_fails(job_of):
    job = job_of(dict, status="running", crashes=recovery.MAX_CRASHES - 1, heartbeat_at=LONG_AGO)
    recovery.sweep()
    job.refresh_from_db()
    assert (job.status, "memory" in job.error) == ("failed", True)


def test_a_lost_message_is_sent_again_once_there_is_a_worker(job_of, admin, signed_in):
    job = job_of(lambda context: {}, sent_at=LONG_AGO)
    recovery.sweep()
    assert "No worker is running" in signed_in(admin).get(job.get_absolute_url()).text
    Worker.objects.create(name="idle", queue="default", heartbeat_at=timezone.now())
    recovery.sweep()
    job.refresh_from_db()
    assert job.status == "done"


def test_time_left_follows_the_pace(job_of, monkeypatch):
    seen = []

    def work(context):
        for now, done in [(100, 0), (110, 1)]:
            monkeypatch.setattr("worker.context.time.monotonic", lambda now=now: now)
            context.progress(done, 4, "Working")
        seen.append(Job.objects.get().seconds_left)

    finished(job_of(work))
    assert seen == [30]


@pytest.mark.parametrize("site", ["testserver", "example.org"])
def test_cancelling_leads_back_to_the_page_of_the_button(site, job_of, admin, signed_in):
    job, page = job_of(finished), f"http://{site}/models/1/"
    response = signed_in(admin).post(f"/jobs/{job.pk}/cancel/", headers={"Referer": page})
    assert response.url == (page if site == "testserver" else job.get_absolute_url())


@pytest.mark.also_on_postgres
def test_background_work_starts_once_and_rests_after_a_failure(dataset, monkeypatch):
    monkeypatch.setattr("worker.sending.send_on_commit", lambda job: None)
    kind = KINDS["count"]

    def statuses_after_asking(is_due=True):
        kind.start_if_due(NoParams(), dataset=dataset, title="Count", is_due=lambda: is_due)
        return list(kind.of(dataset).values_list("status", flat=True))

    assert statuses_after_asking(is_due=False) == []
    assert statuses_after_asking() == statuses_after_asking() == ["queued"]
    Job.objects.update(status="failed", finished_at=timezone.now())
    assert statuses_after_asking() == ["failed"]
    dataset.created_at = LONG_AGO - timedelta(days=1)
    Job.objects.update(finished_at=LONG_AGO)
    assert statuses_after_asking() == ["queued"]


def test_a_dataset_does_not_inherit_the_jobs_of_its_slug(dataset):
    Job.objects.create(kind="import", scope=dataset.slug, status="failed", finished_at=LONG_AGO)
    assert KINDS["import"].latest(dataset) is None
