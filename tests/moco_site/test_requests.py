import sqlite3
import threading
import time
from contextlib import closing

import pytest
from django.db import connection

from datasets.models import Claim
from worker.context import JobContext
from worker.models import Job

on_sqlite = pytest.mark.skipif(connection.vendor != "sqlite", reason="Only SQLite has one write lock")


@on_sqlite
@pytest.mark.django_db(transaction=True)
def test_a_job_lets_a_waiting_person_write_before_its_next_batch(dataset, add_image, annotator, signed_in):
    add_image()
    client, job = signed_in(annotator), JobContext(Job.objects.create(status="running"))
    is_waiting = threading.Event()

    def claim():
        def notice(execute, sql, *arguments):
            if sql.startswith("BEGIN"):
                is_waiting.set()
            return execute(sql, *arguments)

        with closing(connection), connection.execute_wrapper(notice):
            client.post(f"/api/v1/datasets/{dataset.slug}/claims/")

    with job.writing():
        (person := threading.Thread(target=claim)).start()
        assert is_waiting.wait(30)
        time.sleep(0.4)  # by now SQLite looks for the lock only ten times a second
    with job.writing():
        claims = Claim.objects.count()
    person.join()
    assert claims == 1


@on_sqlite
@pytest.mark.django_db(transaction=True)
def test_a_database_that_stays_locked_gives_503(dataset, add_image, admin, signed_in):
    add_image()
    client = signed_in(admin)
    with closing(sqlite3.connect(connection.settings_dict["NAME"])) as other, closing(connection):
        connection.cursor().execute("PRAGMA busy_timeout = 10")
        other.execute("BEGIN IMMEDIATE")
        answers = client.post(f"/api/v1/datasets/{dataset.slug}/claims/"), client.post("/", {"name": "New"})
    for answer in answers:
        assert (answer.status_code, answer["Retry-After"]) == (503, "5") and "is busy" in answer.text


@pytest.mark.parametrize("depth", [70, 900, 1100, 100_000])
def test_a_deeply_nested_body_is_refused(depth, dataset, add_image, annotator, signed_in):
    add_image()
    client = signed_in(annotator)
    claim = client.post(f"/api/v1/datasets/{dataset.slug}/claims/").json()
    body = '{"text": ' + "[" * depth + "]" * depth + "}"
    answer = client.post(f"/api/v1/claims/{claim['id']}/submit/", body, "application/json")
    assert answer.status_code == 400 and "nested deeper" in answer.json()["detail"]
