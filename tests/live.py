"""A real `moco serve`, on a data folder and database of its own."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
import uuid
from contextlib import closing
from urllib.parse import urlsplit

import psycopg2

from datasets.demo.scenes import draw_scene

PASSWORD = "correct horse battery"
PRELUDE = """
import django, json; django.setup()
from worker.db.connection import migrate_if_needed; migrate_if_needed()
from datasets.models import *; from worker.models import *
"""


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "Waited too long."
        time.sleep(0.05)
    return value


def on_postgres(statement):
    with closing(psycopg2.connect(os.environ["TEST_DATABASE_URL"])) as connection:
        connection.autocommit = True
        connection.cursor().execute(statement)


class Server:
    """An installation in `folder`. It starts from a copy of the SQLite file `template`, if one is given."""

    def __init__(self, folder, template=None, **environment):
        self.folder = folder
        self.log = folder / "serve.log"
        self.process = None
        self.port = 0
        self.workers = []
        needs_database = os.environ.get("TEST_DATABASE_URL") and "DATABASE_URL" not in environment
        self.database = f"live_{uuid.uuid4().hex}" if needs_database else None
        self.environment = os.environ | {"MOCO_DATA_DIR": str(folder / "data"), **environment}
        self.environment["DJANGO_SETTINGS_MODULE"] = "moco_site.settings"
        if self.database:
            on_postgres(f"CREATE DATABASE {self.database}")
            address = urlsplit(os.environ["TEST_DATABASE_URL"])
            self.environment["DATABASE_URL"] = address._replace(path=self.database).geturl()
        if template and not self.environment.get("DATABASE_URL"):
            (folder / "data").mkdir(mode=0o700)
            shutil.copy(template, folder / "data/moco.sqlite3")

    def command(self, *arguments):
        return [sys.executable, "-P", "-m", "moco_site", *map(str, arguments)]

    def moco(self, *arguments, stdin="", status=0):
        """Run a command to its end and return its JSON."""
        done = subprocess.run(
            self.command(*arguments, "--json"),
            env=self.environment,
            input=stdin,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout)

    def python(self, code):
        """Run code against this server's database, with the models imported. Returns the JSON it prints."""
        done = subprocess.run(
            [sys.executable, "-c", PRELUDE + code], env=self.environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout or "null")

    def start(self, *arguments):
        """A second start uses the first one's port."""
        with self.log.open("w") as log:
            command = self.command("serve", "--port", self.port, *arguments)
            self.process = self._launch(command, log)

        def announced():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(r"running at (http://\S+:(\d+))/", self.log.read_text())

        match = wait_until(announced)
        self.url, self.port = match[1], int(match[2])
        assert self.request("GET", "/healthz")[0] == 200
        return self

    def start_worker(self, queues):
        with self.log.open("a") as log:
            command = self.command("worker", "--queues", queues)
            self.workers.append(self._launch(command, log))

    def _launch(self, command, log):
        # In the tests' own session, its low-priority workers would get little time beside other tests.
        return subprocess.Popen(command, env=self.environment, stdout=log, stderr=log, start_new_session=True)

    def admin_token(self):
        """Adds the admin `ada`, who has no password, and returns her API token."""
        return self.python(
            "from moco_site.people.services import create_token\n"
            "print(json.dumps(create_token(user=User.objects.create(username='ada', role='admin'))))"
        )

    def job(self, job_id, token, until=lambda job: job["status"] not in ("queued", "running")):
        """Wait until the job has ended, or is as `until` wants it."""

        def ready():
            time.sleep(0.2)  # asking more often would take a core from the job
            status, job = self.request("GET", f"/api/v1/jobs/{job_id}/", token=token)
            return status == 200 and until(job) and job

        return wait_until(ready, 240)

    def request(self, method, path, body=None, token=None):
        headers = {"Content-Type": "application/json"} | (
            {"Authorization": f"Token {token}"} if token else {}
        )
        data = None if body is None else json.dumps(body).encode()
        try:
            response = urllib.request.urlopen(
                urllib.request.Request(self.url + path, data, headers, method=method), timeout=60
            )
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, json.loads(response.read() or "null")

    def stop(self):
        for process in filter(None, [self.process, *self.workers]):
            process.send_signal(signal.SIGINT)
            process.wait(30)

    def close(self):
        self.stop()
        if self.database:
            on_postgres(f"DROP DATABASE IF EXISTS {self.database} WITH (FORCE)")


def migrate(folder, database_url=""):
    """Migrates an empty database as a first command would. With no URL, it is the one in `folder`/data."""
    Server(folder, DATABASE_URL=database_url).python("from django.db import connection; connection.close()")


def write_scenes(folder, captioned, bare=0):
    """Drawn images, and COCO caption files for train and test, as a user would bring them."""
    (folder / "images").mkdir(parents=True)
    splits = {name: {"images": [], "annotations": []} for name in ("train", "test")}
    for number in range(captioned + bare):
        scene, name = draw_scene(number), f"{number:03}.jpg"
        (folder / "images" / name).write_bytes(scene.jpeg)
        if number < captioned:
            split = splits["train" if number % 5 else "test"]
            split["images"].append({"id": number, "file_name": name})
            split["annotations"] += [
                {"id": 5 * number + place, "image_id": number, "caption": text}
                for place, text in enumerate(scene.captions)
            ]
    for name, content in splits.items():
        (folder / f"captions_{name}.json").write_text(json.dumps(content))
    return folder
