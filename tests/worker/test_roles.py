"""A job runs only while the person who started it may do its work."""

import pytest
from django.core.exceptions import PermissionDenied

from datasets.bulk.jobs import BULK, BulkParams
from datasets.deletion.jobs import start_deletion
from datasets.models import Dataset, User
from worker.runner import run_job
from worker.services import cancel_job, retry_job

pytestmark = pytest.mark.also_on_postgres


@pytest.fixture
def exclusion(dataset, add_image, reviewer):
    """A reviewer's job that waits in the queue."""
    params = BulkParams("exclude", {}, [add_image().pk])
    return BULK.start(params, dataset=dataset, title="Exclude", user=reviewer, foreground=True)


def test_a_removed_reviewer_cannot_retry_but_an_admin_takes_over(
    exclusion, dataset, reviewer, admin, signed_in
):
    cancel_job(job=exclusion)
    dataset.members.remove(reviewer)
    for url in (f"/jobs/{exclusion.pk}/retry/", f"/api/v1/jobs/{exclusion.pk}/retry/"):
        assert signed_in(reviewer).post(url).status_code == 404
    with pytest.raises(PermissionDenied):
        retry_job(job=exclusion, user=reviewer)
    assert not dataset.images.get().excluded
    signed_in(admin).post(f"/jobs/{exclusion.pk}/retry/")
    assert dataset.images.get().excluded and dataset.activities.get().user == admin


@pytest.mark.parametrize("change", [{"role": "annotator"}, {"is_active": False}])
def test_a_waiting_job_fails_if_its_person_has_lost_the_role(exclusion, dataset, reviewer, change):
    User.objects.filter(pk=reviewer.pk).update(**change)
    run_job(exclusion.pk)
    exclusion.refresh_from_db()
    assert exclusion.error == "reviewer started this job, and may no longer do so."
    assert not dataset.images.get().excluded


def test_a_former_admin_cannot_retry_a_deletion(dataset, admin, signed_in, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("worker.sending.send_on_commit", lambda job: None)
        job = start_deletion(dataset=dataset, confirmation=dataset.slug, user=admin)
    cancel_job(job=job)
    User.objects.filter(pk=admin.pk).update(role="reviewer")
    dataset.members.add(admin)
    assert signed_in(admin).post(f"/api/v1/jobs/{job.pk}/retry/").status_code == 404
    assert Dataset.objects.exists()


def test_a_job_does_not_start_for_too_low_a_role(dataset, annotator):
    with pytest.raises(PermissionDenied, match="reviewer role"):
        BULK.start(BulkParams("exclude", {}, []), dataset=dataset, title="Exclude", user=annotator)
