"""One server for all the editor and review tests. Each test gets a dataset of its own on it."""

import itertools
import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tests.editor_steps import open_editor
from tests.live import PASSWORD, PRELUDE, Server

PEOPLE = f"""
from django.contrib.auth.hashers import make_password
from moco_site.people.services import create_token
password = make_password({PASSWORD!r})
cast = {{"ann": "annotator", "مريم": "annotator", "rev": "reviewer"}}
people = [User.objects.create(username=name, role=role, password=password) for name, role in cast.items()]
print(json.dumps({{user.username: create_token(user=user) for user in people}}))
"""
DATASET = """
from datasets.demo.scenes import draw_scene
from datasets.core.storage import store_image
dataset = Dataset.objects.create(slug={slug!r}, **{{"name": "Scenes", **{settings!r}}})
dataset.members.set(User.objects.all())
for number in range(1, {images} + 1):
    image = dataset.images.create(
        name=f"{{number}}.jpg", sha256=store_image(draw_scene(number).jpeg), width=640, height=480,
        free_slots=dataset.captions_per_image,
    )
    image.labels.create(name="<i>car</i>", xmin=10, ymin=20, xmax=200, ymax=100)
    for rank, text in enumerate({suggestions!r}):
        image.suggestions.create(rank=rank, text=text.format(number), model="retrieval", confidence=0.5)
"""
CONSOLE = """
import contextlib, io, sys
for line in sys.stdin:
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(json.loads(line), dict(globals()))
    print(json.dumps(output.getvalue()), flush=True)
"""
numbers = itertools.count()


class Site(Server):
    """A server whose `python` keeps one interpreter open, which saves each test from starting Django."""

    console = None

    def python(self, code):
        if not self.console or self.console.poll() is not None:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            self.console = subprocess.Popen(
                [sys.executable, "-c", PRELUDE + CONSOLE], env=self.environment, **pipes
            )
        print(json.dumps(code), file=self.console.stdin, flush=True)
        answer = self.console.stdout.readline()
        assert answer, (
            f"The code failed with status {self.console.wait()}. Its traceback is on standard error."
        )
        return json.loads(json.loads(answer) or "null")

    def close(self):
        self.console.communicate()
        super().close()


@pytest.fixture(scope="session")
def site(tmp_path_factory, sqlite_template):
    server = Site(tmp_path_factory.mktemp("site"), sqlite_template, MOCO_WEB_PROCESSES="1")
    server.tokens = server.python(PEOPLE)
    yield server.start("--no-workers")
    server.close()


@pytest.fixture
def scenes(site):
    def make(images=6, suggestions=("A road in scene {}.", "Some trees in scene {}."), **settings):
        slug = f"scenes-{next(numbers)}"
        site.python(DATASET.format(slug=slug, images=images, suggestions=suggestions, settings=settings))

        def captions():
            """What the server holds: each image's live captions by its name."""
            _, page = site.request("GET", f"/api/v1/datasets/{slug}/images/", token=site.tokens["rev"])
            texts = {image["name"]: [each["text"] for each in image["captions"]] for image in page["results"]}
            return {name: found for name, found in texts.items() if found}

        def write(name, text):
            _, claim = site.request("POST", f"/api/v1/datasets/{slug}/claims/", token=site.tokens[name])
            return site.request(
                "POST", f"/api/v1/claims/{claim['id']}/submit/", {"text": text}, site.tokens[name]
            )[1]

        url = f"/datasets/{slug}/"
        return SimpleNamespace(slug=slug, url=url, editor=f"{url}caption/", captions=captions, write=write)

    return make


@pytest.fixture
def editor(site, open_page):
    def open_(dataset, name="ann", claims=3, **options):
        return open_editor(open_page(site, name, **options), dataset, claims)

    return open_
