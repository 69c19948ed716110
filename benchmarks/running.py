"""Runs a benchmark as a job, since the product's model code reports its progress to one."""

from worker.registry import job_kind
from worker.runner import run_job
from worker.services import start_job


def run_as_job(measure, params):
    """Return what `measure` gives for a job that has these `params`, and leave no row of it behind."""
    job_kind("benchmark")(measure)
    row = start_job(kind="benchmark", title="Benchmark", params=params, foreground=True)
    run_job(row.pk)
    row.refresh_from_db()
    row.delete()
    assert not row.error, row.log
    return row.result
