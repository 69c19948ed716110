"""Faults, each against real processes."""

import json
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path

import psutil
import pytest

from tests.datasets.clips import clip, scene
from tests.live import wait_until, write_scenes

pytestmark = pytest.mark.slow

QUEUE_OF_IMAGES = """
from captioning.models import Learning
dataset = Dataset.objects.create(slug="work", name="Work", captions_per_image=1)
Learning.change(dataset, refresh=False)
Image.objects.bulk_create(
    Image(dataset=dataset, name=f"{n}.jpg", sha256=n, width=1, height=1, free_slots=1) for n in range(20000)
)
"""
NO_REFRESH = """
from captioning.models import Learning
Learning.change(Dataset.objects.get(slug="scenes"), refresh=False)
"""


def kill(server, *arguments):
    """kill -9 the processes of one of the supervisor's children."""
    children = psutil.Process(server.process.pid).children()
    (child,) = (each for each in children if set(arguments) <= set(each.cmdline()))
    os.killpg(child.pid, signal.SIGKILL)


def start_holding_jobs(server):
    server.environment["PYTHONPATH"] = str(Path(__file__).with_name("held_jobs"))
    return server.start()


def is_held(job):
    return job["stage"] == "Held"


class Annotators:
    """Clients that claim and submit without pause, and send a submit again until it is answered."""

    def __init__(self, server, token):
        self.server, self.token = server, token
        self.acknowledged, self.failures = [], []
        self.stopping = threading.Event()

    def post(self, path, body=None):
        while True:
            try:
                status, answer = self.server.request("POST", f"/api/v1/{path}", body, self.token)
            except (OSError, HTTPException, ValueError) as error:
                status, answer = 599, repr(error)
            if status < 500:
                return status, answer
            self.failures.append((status, answer))
            time.sleep(0.1)

    def work(self):
        while not self.stopping.is_set():
            if claim_id := self.post("datasets/work/claims/")[1]["id"]:
                text = f"Caption {claim_id}."
                if self.post(f"claims/{claim_id}/submit/", {"text": text})[0] in (200, 201):
                    self.acknowledged.append(text)

    def wait_for_more(self, count=20):
        goal = len(self.acknowledged) + count
        wait_until(lambda: len(self.acknowledged) >= goal)


@contextmanager
def annotating(server, token, clients=3):
    """On leaving, the server must hold exactly the captions that it acknowledged."""
    team = Annotators(server, token)
    threads = [threading.Thread(target=team.work, daemon=True) for _ in range(clients)]
    for thread in threads:
        thread.start()
    try:
        team.wait_for_more()
        yield team
        team.wait_for_more()
    finally:
        team.stopping.set()
    for thread in threads:
        thread.join(60)
    stored = server.python(
        "print(json.dumps([c.text for c in Caption.objects.filter(image__dataset__slug='work')]))"
    )
    assert sorted(stored) == sorted(team.acknowledged)


@pytest.mark.also_on_postgres
def test_killing_the_web_server_loses_no_acknowledged_caption(server):
    token = server.admin_token()
    server.python(QUEUE_OF_IMAGES)
    with annotating(server.start("--no-workers"), token) as team:

        def kill_cuts_a_request():
            before = len(team.failures)
            kill(server, "web")
            team.wait_for_more()
            return len(team.failures) > before

        for _ in range(2):
            wait_until(kill_cuts_a_request)


@pytest.mark.also_on_postgres
def test_a_killed_import_resumes_while_people_annotate(server, tmp_path):
    token = server.admin_token()
    server.python(QUEUE_OF_IMAGES + "Dataset.objects.create(slug='scenes', name='Scenes')\n" + NO_REFRESH)
    folder = write_scenes(tmp_path / "scenes", captioned=0, bare=1)
    picture = (folder / "images/000.jpg").read_bytes()
    for number in range(1, 3000):
        (folder / f"images/{number:03}.jpg").write_bytes(picture)
    lines = (f"{number:03}.jpg,Caption {n} of {number}\n" for number in range(3000) for n in range(20))
    (folder / "captions.csv").write_text("file_name,caption\n" + "".join(lines))

    with annotating(start_holding_jobs(server), token, clients=1) as team:
        job_id = server.moco("import", "scenes", folder, "--queue")["job"]
        server.job(job_id, token, is_held)
        _, page = server.request("GET", "/api/v1/datasets/scenes/images/?page_size=1", token=token)
        assert page["results"][0]["captions"]
        kill(server, "worker", "default")
        assert server.job(job_id, token)["status"] == "done"
    assert team.failures == []
    counts = server.python(
        "rows = Caption.objects.filter(image__dataset__slug='scenes')\n"
        f"print([rows.count(), rows.values('text').distinct().count(), Job.objects.get(pk={job_id}).attempt])"
    )
    assert counts == [60_000, 60_000, 2]
    assert "locked" not in server.log.read_text()


def test_a_killed_import_of_a_clip_resumes_with_each_frame_once(server, tmp_path):
    token = server.admin_token()
    server.python("Dataset.objects.create(slug='scenes', name='Scenes')\n" + NO_REFRESH)
    (tmp_path / "a.mp4").write_bytes(clip([scene(number) for number in range(600)]))
    start_holding_jobs(server)
    job_id = server.moco("import", "scenes", tmp_path / "a.mp4", "--every", "0.1", "--queue")["job"]
    server.job(job_id, token, is_held)
    assert 0 < server.python("print(Image.objects.count())") < 600
    kill(server, "worker", "default")
    assert server.job(job_id, token)["status"] == "done"
    times = server.python(
        "from datasets.models import Attribute\n"
        "print(json.dumps([float(each.value) for each in Attribute.objects.filter(name='clip_seconds')]))"
    )
    assert sorted(times) == [number / 10 for number in range(600)]


def test_killed_precaptioning_and_training_resume_while_people_annotate(server, tmp_path):
    token = server.admin_token()
    server.python(QUEUE_OF_IMAGES)
    server.moco("import", "scenes", write_scenes(tmp_path / "scenes", captioned=60, bare=4))
    server.python(NO_REFRESH)
    start_holding_jobs(server)

    precaption = server.moco("precaption", "scenes", "--model=retrieval", "--queue")["job"]
    server.job(precaption, token, is_held)
    kill(server, "worker", "models")
    assert server.job(precaption, token)["result"] == {"suggestions_added": 20, "images": 4}

    settings = ["--set=epochs=12", "--set=patience=12", "--set=width=32", "--set=layers=1"]
    training = server.moco("train", "scenes", "--method=clipcap", *settings, "--queue")["job"]
    server.job(training, token, lambda job: job["stage"] in ("Training steps", "Held"))
    with annotating(server, token, clients=1) as team:
        server.job(training, token, is_held)
        kill(server, "worker", "training")
    assert server.job(training, token)["status"] == "done"
    assert team.failures == []

    suggestions, attempts, epochs, log = server.python(
        "from captioning.models import TrainedModel\n"
        f"jobs = Job.objects.filter(pk__in=[{precaption}, {training}])\n"
        "epochs = [each['epoch'] for each in TrainedModel.objects.get().history['epochs']]\n"
        "print(json.dumps([Suggestion.objects.count(), [job.attempt for job in jobs], epochs, jobs[0].log]))"
    )
    assert (suggestions, attempts, epochs) == (20, [2, 2], list(range(1, 13)))
    assert "resum" in log.lower()


def test_work_goes_on_through_redis_and_postgresql_outages(postgres, redis, machine, tmp_path):
    team_settings = {"DATABASE_URL": postgres.url, "REDIS_URL": redis.url, "MOCO_HEARTBEAT_SECONDS": "1"}
    server = machine("server", **team_settings)
    token = server.admin_token()
    server.python(QUEUE_OF_IMAGES)
    folder = write_scenes(tmp_path / "scenes", captioned=5)
    server.start("--no-workers")

    def queue_import(slug):
        return server.moco("import", slug, folder, "--queue")["job"]

    with annotating(server, token, clients=1) as team:
        emptied = queue_import("emptied")
        redis.stop()
        while_down = queue_import("down")
        team.wait_for_more()
        assert team.failures == []
        redis.start()
        server.start_worker("default")
        assert [server.job(each, token)["status"] for each in (emptied, while_down)] == ["done", "done"]

        redis.stop()
        postgres.stop()
        wait_until(lambda: team.failures)
        postgres.start()
        redis.start()
        team.wait_for_more()
        assert server.job(queue_import("after"), token)["result"]["captions_added"] == 25


SLOW_WORKER = """
import django, sys; django.setup()
from worker.tasks import run_worker
from worker.celery import app
from worker.kinds import JobKind, NoParams
app.conf.broker_transport_options["visibility_timeout"] = 1
app.conf.task_acks_late = True  # the worst case: Redis takes a running job's message for lost
@JobKind("slow", NoParams, role="admin").handler
def slow(job, params):
    print("ran", flush=True)
    sys.stdin.readline()
run_worker(queue="default")
"""


def test_a_job_that_outlasts_the_visibility_timeout_runs_once(redis, machine):
    import redis as client

    server = machine("server", REDIS_URL=redis.url)
    server.python(
        "from worker.sending import send_on_commit\n"
        "job = Job.objects.create(kind='slow', queue='default')\n"
        "send_on_commit(job); send_on_commit(job)"
    )
    broker, workers = client.from_url(redis.url), []

    def start_worker():
        command = [sys.executable, "-c", SLOW_WORKER]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        workers.append(subprocess.Popen(command, env=server.environment, text=True, **pipes))

    try:
        start_worker()
        assert workers[0].stdout.readline() == "ran\n"
        time.sleep(1.5)  # past the timeout
        broker.delete("unacked_mutex")
        start_worker()  # on starting, it puts overdue messages back and takes them
        wait_until(lambda: not broker.llen("default") and not broker.hlen("unacked"))
        print("finish", file=workers[0].stdin, flush=True)
        wait_until(lambda: server.python("print(json.dumps(Job.objects.get().status))") == "done")
    finally:
        for worker in workers:
            worker.kill()
    assert [worker.communicate()[0] for worker in workers] == ["", ""]
    assert server.python("print(Job.objects.get().attempt)") == 1


def test_a_worker_goes_on_after_redis_was_down_as_its_job_ended(redis, machine):
    server = machine("server", REDIS_URL=redis.url)
    send = (
        "from worker.sending import send_on_commit\n"
        "send_on_commit(Job.objects.create(kind='slow', queue='default'))"
    )
    server.python(send)
    script = SLOW_WORKER.replace("app.conf.task_acks_late = True", "")
    with (log := server.log).open("w") as output:
        command = [sys.executable, "-c", script]
        worker = subprocess.Popen(
            command, env=server.environment, stdin=subprocess.PIPE, stdout=output, stderr=output
        )
    try:
        wait_until(lambda: "ran\n" in log.read_text())
        redis.stop()
        worker.stdin.write(b"finish\n" * 2)
        worker.stdin.flush()
        wait_until(lambda: "Couldn't ack" in log.read_text())
        redis.start()
        server.python(send)
        wait_until(lambda: log.read_text().count("ran\n") == 2, 30)
    finally:
        worker.kill()
        worker.communicate()


DISK_FULL = "The disk is full. Free some space and try again."


def on_a_small_disk(folder, size, server, arguments, afterwards):
    """Runs a command, then the shell line `afterwards`, with `folder` a private disk. Returns their lines."""
    folder.mkdir()
    mount = f"mount -t tmpfs -o size={size} none {shlex.quote(str(folder))}"
    if subprocess.run(["sh", "-c", f"unshare -rm {mount}"], capture_output=True).returncode:
        pytest.skip("This system cannot mount a small private disk")
    shell = ["unshare", "-rm", "sh", "-c", f'{mount}; "$@"; {afterwards}', "sh"]
    command = [*shell, *server.command(*arguments, "--json")]
    return subprocess.run(command, env=server.environment, capture_output=True, text=True).stdout.splitlines()


@pytest.mark.parametrize("step", ["import", "export"])
def test_a_full_disk_fails_the_job_and_leaves_no_half_written_file(step, machine, tmp_path):
    small, folder = tmp_path / "small", write_scenes(tmp_path / "scenes", captioned=30)
    if step == "import":
        server, arguments = machine("server", MOCO_FILES=str(small)), ["import", "scenes", folder]
    else:
        server, arguments = machine("server"), ["export", "scenes", small / "out", "--with-images"]
        server.moco("import", "scenes", folder)
    hashes = f"find {shlex.quote(str(small))} -type f -exec sha256sum {{}} +"
    answer, *files = on_a_small_disk(small, "200k", server, arguments, hashes)
    assert json.loads(answer) == {"error": DISK_FULL}
    assert files == []  # an import also takes back the whole images that got no row


def test_a_job_that_fills_the_databases_disk_still_records_why_it_failed(machine, tmp_path):
    server, table = machine("server", template=None), tmp_path / "captions.csv"
    rows = (f"{number}.jpg,Caption {number} of an image that has not come" for number in range(30_000))
    table.write_text("\n".join(["image,caption", *rows]))
    data = server.folder / "data"
    show = "import sqlite3, sys; print(*next(sqlite3.connect(sys.argv[1]).execute(sys.argv[2])))"
    job = [sys.executable, "-c", show, str(data / "moco.sqlite3"), "SELECT status, error FROM worker_job"]
    lines = on_a_small_disk(data, "6m", server, ["import", "d", table], shlex.join(job))
    assert lines == [json.dumps({"error": DISK_FULL}), f"failed {DISK_FULL}"]
