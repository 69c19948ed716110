import io
import itertools
import json
import shutil
import uuid
from contextlib import closing

import pytest
from django.core.management import call_command
from django.db import transaction
from django.test import Client

import worker.tasks  # noqa: F401  (Celery runs a task at once only if it knows it)
from captioning.ml.encoders.revisions import PINNED
from datasets.core import slots
from datasets.core.services import create_dataset
from datasets.core.storage import store_image
from datasets.demo import jobs as demo_jobs
from datasets.demo.scenes import HEIGHT, WIDTH, draw_scene
from datasets.models import Caption, Dataset, Origin, Role, Split, User
from tests.live import Server, migrate
from tests.services import seaweedfs
from worker.runner import run_job

pytest_plugins = ["tests.chromium", "tests.editor_site", "tests.photos", "tests.options", "tests.tiny_models"]


@pytest.fixture
def database(db, monkeypatch, settings):
    """A test's transaction never commits, so what waits for a commit (sending a job) runs at once."""
    # These are named by ids, which the next test uses again.
    for folder in ("checkpoints", "files/exports"):
        shutil.rmtree(settings.MOCO_DATA_DIR / folder, ignore_errors=True)
    if transaction.get_connection().in_atomic_block:
        monkeypatch.setattr(transaction, "on_commit", lambda function, *args, **kwargs: function())


@pytest.fixture
def admin(database):
    return User.objects.create(username="admin", role=Role.ADMIN)


@pytest.fixture
def reviewer(database):
    return User.objects.create(username="reviewer", role=Role.REVIEWER)


@pytest.fixture
def annotator(database):
    return User.objects.create(username="annotator", role=Role.ANNOTATOR)


@pytest.fixture
def outsider(database):
    """A reviewer, but of no dataset."""
    return User.objects.create(username="outsider", role=Role.REVIEWER)


@pytest.fixture
def dataset(reviewer, annotator):
    dataset = create_dataset(name="Fields")
    dataset.members.set([reviewer, annotator])
    return dataset


@pytest.fixture
def demo(reviewer, annotator, monkeypatch):
    """The demo dataset, at a size that is quick to draw."""
    sizes = {Split.TRAIN: 12, Split.VAL: 2, Split.TEST: 4, Split.UNASSIGNED: 3}
    monkeypatch.setattr(demo_jobs, "SIZES", sizes)
    run_job(demo_jobs.start_demo(foreground=True).pk)
    dataset = Dataset.objects.get(slug="demo")
    dataset.members.set([reviewer, annotator])
    return dataset


@pytest.fixture
def add_image(dataset):
    numbers = itertools.count(1)

    def add(*captions, dataset=dataset, **fields):
        number = next(numbers)
        fields.setdefault("name", f"{number}.jpg")
        fields.setdefault("sha256", store_image(draw_scene(number).jpeg))
        image = dataset.images.create(width=WIDTH, height=HEIGHT, free_slots=0, **fields)
        for text in captions:
            Caption.objects.create(image=image, text=text, origin=Origin.IMPORTED)
        slots.recount(dataset.images.filter(pk=image.pk))
        image.refresh_from_db()
        return image

    return add


@pytest.fixture
def signed_in(database):
    def client_for(user):
        client = Client()
        client.force_login(user, "django.contrib.auth.backends.ModelBackend")
        return client

    return client_for


@pytest.fixture
def moco(database):
    """Runs a command in this process and returns its JSON, having checked its exit status."""

    def run(name, *arguments, status=0):
        output, exited = io.StringIO(), 0
        try:
            call_command(name.replace("-", "_"), *map(str, arguments), "--json", stdout=output)
        except SystemExit as stop:
            exited = stop.code
        assert exited == status, output.getvalue()
        return json.loads(output.getvalue() or "null")

    return run


@pytest.fixture
def java():
    if not shutil.which("java"):
        pytest.skip("Java is not installed")


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    """A migrated, empty SQLite file, which live servers copy instead of migrating."""
    migrate(folder := tmp_path_factory.mktemp("template"))
    return folder / "data/moco.sqlite3"


@pytest.fixture
def new_server(tmp_path):
    """Like `server`, but with no data folder yet, as on a first run."""
    with closing(Server(tmp_path)) as server:
        yield server


@pytest.fixture
def server(tmp_path, sqlite_template):
    """Not yet started: fill it with `server.moco(...)`, then call `server.start()`."""
    with closing(Server(tmp_path, sqlite_template)) as server:
        yield server


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS is not installed")
    keys = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "a secret"}
    with seaweedfs(tmp_path_factory.mktemp("s3"), **keys) as url:
        yield {"AWS_ENDPOINT_URL": url, "AWS_EC2_METADATA_DISABLED": "true", **keys}


@pytest.fixture
def s3(s3_server):
    """The settings for an empty bucket of a real S3 server on loopback."""
    import boto3

    url, bucket = s3_server["AWS_ENDPOINT_URL"], uuid.uuid4().hex
    keys = {name.lower(): value for name, value in s3_server.items() if "KEY" in name}
    boto3.client("s3", "us-east-1", endpoint_url=url, **keys).create_bucket(Bucket=bucket)
    return {"MOCO_FILES": f"s3://{bucket}/team", **s3_server}


@pytest.fixture(autouse=True)
def no_pinned_revisions():
    """They come from a test's database, and must go with it."""
    yield
    PINNED.clear()
