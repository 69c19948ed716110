from uuid import uuid4

from tests.routes import FORM, POST, Route, image, slug
from worker.models import Job


def finished(kind, **params):
    def arguments(world):
        result = {"snapshot": 1} if kind == "export" else {}
        job = Job.objects.create(
            kind=kind, scope=world.dataset.slug, params=params, status="done", result=result
        )
        return [world.dataset.slug, job.pk]

    return arguments


def batch(world):
    return [world.dataset.slug, world.dataset.batches.create(name="A batch", job_id=0).pk]


ROUTES = [
    Route("derive", "admin", slug, FORM),
    Route("api-derived", "admin", slug, POST),
    Route("import", "admin", slug, FORM),
    Route("import-discard", "admin", slug, POST),
    Route("import-clear", "admin", slug, POST),
    Route("batch-undo", "admin", batch, POST),
    Route("import-upload", "admin", lambda world: [world.dataset.slug, uuid4()], POST),
    Route("import-report", "admin", finished("import", options={}, test_percent=0), FORM),
    Route("labels", "admin", slug, FORM),
    Route("image-labels", "reviewer", image, POST),
    Route("image-privacy", "reviewer", image, FORM),
    Route("image-redactions", "reviewer", image, POST),
    Route("splits", "admin", slug, FORM),
    Route("releases", "admin", slug, FORM),
    Route("snapshots", "admin", slug, FORM),
    Route("snapshot-diff", "admin", slug),
    Route("image-purge", "admin", image, POST),
    Route("export", "admin", slug, FORM),
    Route("export-download", "admin", finished("export", options={}, out="")),
]
