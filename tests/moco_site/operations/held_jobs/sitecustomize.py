"""With this folder on PYTHONPATH, a job's first attempt stops halfway and waits to be killed.

A test that only watched the job would find it finished on a fast machine.
"""

import sys
import threading

STAGES = {"import": "Importing", "precaption": "Encoding images", "train": "Training steps"}


def hold_jobs(**_):
    from worker.context import JobContext

    report = JobContext.progress

    def progress(job, done, total, stage=""):
        before, _, whole = job._part or (0, total, total)
        if job.row.attempt == 1 and stage == STAGES.get(job.row.kind) and before + done > whole / 2:
            report(job, done, total, "Held")
            threading.Event().wait()
        report(job, done, total, stage)

    JobContext.progress = progress


if "worker" in sys.orig_argv:
    from celery.signals import worker_init

    worker_init.connect(hold_jobs)
