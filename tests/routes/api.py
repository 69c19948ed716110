from uuid import uuid4

from captioning.models import KnowledgeEntry
from tests.routes import FORM, POST, Route, image, slug
from tests.routes.curation import activity, finding
from tests.routes.evaluation import evaluation
from tests.routes.models import model, study
from tests.routes.site import job, person, token
from tests.routes.transfer import finished

PUT, DELETE = ("PUT",), ("DELETE",)


def caption(world):
    return [world.caption.pk]


def finished_job(kind, **params):
    return lambda world: finished(kind, **params)(world)[1:]


def batch(world):
    return [world.dataset.batches.create(name="First", job_id=0).pk]


def release(world):
    snapshot = world.dataset.snapshots.create(number=1)
    return [world.dataset.releases.create(snapshot=snapshot, version="1.0", details={}).pk]


def prompt_set(world):
    return [world.dataset.slug, world.dataset.prompt_sets.create(name="ours", prompts=["A.", "B."]).name]


def entry(world):
    return [KnowledgeEntry.objects.create(key="car", label="car", sentences=["A car."], origin=3).pk]


ROUTES = [
    Route("api-docs", "signed in"),
    Route("api-me", "signed in"),
    Route("api-tokens", "signed in", methods=POST),
    Route("api-token", "admin", token, DELETE),
    Route("api-people", "admin", methods=FORM),
    Route("api-person", "admin", person, ("GET", "PATCH"), in_dataset=False),
    Route("api-password-link", "admin", person, POST, in_dataset=False),
    Route("api-jobs", "signed in"),
    Route("api-job-log", "admin", job),
    Route("api-job-cancel", "admin", job, POST),
    Route("api-job-retry", "admin", job, POST),
    Route("api-workers", "admin"),
    Route("api-datasets", "admin", methods=POST),
    Route("api-demo", "admin", methods=POST),
    Route("api-dataset", "annotator", slug),
    Route("api-dataset", "admin", slug, DELETE),
    Route("api-settings", "admin", slug, ("GET", "PATCH")),
    Route("api-members", "admin", slug, FORM),
    Route("api-member", "admin", lambda world: slug(world) + person(world), DELETE),
    Route("api-searches", "annotator", slug, POST),
    Route("api-image", "annotator", image),
    Route("api-image", "admin", image, DELETE),
    Route("api-image-file", "annotator", image),
    Route("api-image-labels", "reviewer", image, PUT),
    Route("api-redactions", "reviewer", image, ("GET", "PUT")),
    Route("api-wording", "admin", slug, ("GET", "PUT")),
    Route("api-conversions", "admin", slug, POST),
    Route("api-bulk", "reviewer", slug, POST),
    Route("api-assignments", "admin", slug, POST),
    Route("api-activities", "reviewer", slug),
    Route("api-activity-undo", "reviewer", activity, POST),
    Route("api-statistics", "reviewer", slug),
    Route("api-review", "reviewer", slug, FORM),
    Route("api-flags", "reviewer", slug),
    Route("api-flags-resolve", "reviewer", image, POST),
    Route("api-caption", "annotator", caption, ("GET", "PUT", "DELETE")),
    Route("api-caption-decide", "reviewer", caption, POST),
    Route("api-splits", "admin", slug, FORM),
    Route("api-releases", "admin", slug, FORM),
    Route("api-release-withdraw", "admin", release, DELETE),
    Route("api-snapshots", "admin", slug, FORM),
    Route("api-snapshot-diff", "admin", slug),
    Route("api-imports", "admin", slug, FORM),
    Route("api-import", "admin", finished_job("import")),
    Route("api-uploads", "admin", slug),
    Route("api-upload", "admin", lambda world: [world.dataset.slug, uuid4()], POST + DELETE),
    Route("api-batches", "admin", slug),
    Route("api-batch-undo", "admin", batch, POST),
    Route("api-waiting", "admin", slug, ("GET", "DELETE")),
    Route("api-exports", "admin", slug, FORM),
    Route("api-export-download", "admin", finished_job("export", options={}, out="")),
    Route("api-audits", "reviewer", slug, POST),
    Route("api-findings", "reviewer", slug),
    Route("api-finding-fix", "reviewer", finding, POST),
    Route("api-finding-dismiss", "reviewer", finding, POST),
    Route("api-finding-reopen", "reviewer", finding, POST),
    Route("api-map", "reviewer", slug, FORM),
    Route("api-vectors", "admin", slug, POST),
    Route("api-captioners", "admin", slug),
    Route("api-precaptions", "admin", slug, POST),
    Route("api-suggestions", "admin", slug, POST),
    Route("api-learning", "admin", slug, ("GET", "PATCH")),
    Route("api-current-model", "admin", slug, ("GET", "PUT")),
    Route("api-prompt-trials", "admin", slug, POST),
    Route("api-replays", "admin", slug, POST),
    Route("api-methods", "admin"),
    Route("api-models", "admin", slug, FORM),
    Route("api-model-upload", "admin", slug, POST),
    Route("api-model", "admin", model, ("GET", "DELETE")),
    Route("api-model-download", "admin", model),
    Route("api-model-keep", "admin", model, POST),
    Route("api-model-try", "admin", model, POST),
    Route("api-occlusion", "admin", model, POST),
    Route("api-prompt-sets", "admin", slug, FORM),
    Route("api-prompt-set", "admin", prompt_set, DELETE),
    Route("api-evaluations", "admin", slug, FORM),
    Route("api-compare", "admin", slug),
    Route("api-evaluation", "admin", evaluation, ("GET", "DELETE")),
    Route("api-scored-images", "admin", evaluation),
    Route("api-studies", "admin", slug, FORM),
    Route("api-study", "admin", study),
    Route("api-knowledge", "admin", methods=FORM),
    Route("api-knowledge-entry", "admin", entry, DELETE, in_dataset=False),
    Route("api-knowledge-fill", "admin", slug, POST),
]
