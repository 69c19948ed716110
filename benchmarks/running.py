"""Runs a benchmark as a job, since the product's model code reports its progress to one."""

from worker.kinds import JobKind, NoParams
from worker.runner import run_job

BENCHMARK = JobKind("benchmark", NoParams, role="admin")


def run_as_job(measure, *arguments, dataset=None):
    """Return what `measure(job, *arguments)` gives, and leave no row of the job behind."""
    BENCHMARK.handler(lambda job, params: measure(job, *arguments))
    row = BENCHMARK.start(NoParams(), dataset=dataset, title="Benchmark", foreground=True)
    run_job(row.pk)
    row.refresh_from_db()
    row.delete()
    assert not row.error, row.log
    return row.result
