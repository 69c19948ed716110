from moco_site.models import ApiToken, Identity
from moco_site.people.services import password_link, setup_token
from tests.routes import FORM, POST, Route, slug
from worker.models import Job


def job(world):
    return [Job.objects.create(kind="demo", title="A job", created_by=world.admin, status="done").pk]


def token(world):
    return [ApiToken.objects.create(user=world.admin, digest="0", prefix="0").pk]


def person(world):
    return [world.annotator.pk]


def stranger(world):
    return [Identity.objects.create(issuer="https://provider.example", subject="1", name="stranger").pk]


ROUTES = [
    Route("sso-start", "anyone"),
    Route("sso-return", "anyone"),
    Route("sso-admit", "admin", stranger, POST, in_dataset=False),
    Route("health", "anyone"),
    Route("login", "anyone", methods=FORM),
    Route("logout", "signed in", methods=POST),
    Route("first-admin", "nobody", lambda world: [setup_token()], FORM),  # the world has an admin
    Route("password-choose", "anyone", lambda world: password_link(world.annotator).split("/")[2:4]),
    Route("api-schema", "signed in"),
    Route("account", "signed in", methods=FORM),
    Route("token-revoke", "admin", token, POST),
    Route("people", "admin", methods=FORM),
    Route("person", "admin", person, FORM, in_dataset=False),
    Route("password-reset", "admin", person, POST, in_dataset=False),
    Route("workers", "admin"),
    Route("dataset-delete", "admin", slug, POST),
    Route("jobs", "signed in"),
    Route("job", "admin", job),
    Route("job-progress", "admin", job),
    Route("job-cancel", "admin", job, POST),
    Route("job-retry", "admin", job, POST),
    Route("api-job", "admin", job),
]
