import json
import shutil
import sqlite3
import subprocess
import threading
import zipfile
from contextlib import closing

import pytest

from tests.live import Server, wait_until, write_scenes

pytestmark = pytest.mark.slow

EVERYTHING = """
from django.apps import apps
from moco_site.backups import stored_models
rows = {model._meta.label: list(model.objects.order_by("pk").values()) for model in stored_models(apps)}
as_text = lambda value: bytes(value).hex() if isinstance(value, bytes | memoryview) else str(value)
print(json.dumps(rows, default=as_text))
"""


@pytest.fixture(scope="session")
def filled(tmp_path_factory, sqlite_template):
    """An installation with a dataset, and its export in `before`. It is made once, and tests copy it."""
    server = Server(folder := tmp_path_factory.mktemp("filled"), sqlite_template, DATABASE_URL="")
    server.token = server.admin_token()
    server.moco("import", "scenes", write_scenes(folder / "scenes", captioned=5, bare=40))
    server.moco("export", "scenes", folder / "before")
    server.python("Vector.objects.create(encoder='e', sha256='0', data=bytes(range(256)))")
    return server


@pytest.fixture
def old(filled, machine):
    old = machine("old", template=None)
    shutil.copytree(filled.folder, old.folder, dirs_exist_ok=True)
    old.token = filled.token
    return old


def test_a_backup_moves_everything_from_sqlite_to_postgresql(old, machine, postgres, tmp_path):
    old.moco("backup", backup := tmp_path / "backup.zip")
    new = machine("new", DATABASE_URL=postgres.url)
    assert new.moco("restore", backup)["datasets"] == 1
    assert new.python(EVERYTHING) == old.python(EVERYTHING)
    assert new.moco("doctor")["ok"]

    new.moco("export", "scenes", tmp_path / "after")
    name = "annotations/captions_train.json"
    assert (tmp_path / "after" / name).read_bytes() == (old.folder / "before" / name).read_bytes()
    new.start("--no-workers")
    assert new.request("GET", "/api/v1/datasets/scenes/images/?q=aerial", token=old.token)[1]["results"]
    _, claim = new.request("POST", "/api/v1/datasets/scenes/claims/", token=old.token)
    assert new.request("POST", f"/api/v1/claims/{claim['id']}/submit/", {"text": "New."}, old.token)[0] == 201


def test_a_backup_taken_while_people_work_is_whole(old, machine, tmp_path):
    old.python("Dataset.objects.update(distinct_authors=False); Image.objects.update(free_slots=1000)")
    old.python("Dataset.objects.update(captions_per_image=1000)")
    old.start("--no-workers")
    statuses, stop = [], threading.Event()

    def work():
        while not stop.is_set():
            _, claim = old.request("POST", "/api/v1/datasets/scenes/claims/", token=old.token)
            body = {"text": f"Caption {claim['id']}."}
            statuses.append(old.request("POST", f"/api/v1/claims/{claim['id']}/submit/", body, old.token)[0])

    (thread := threading.Thread(target=work)).start()
    try:
        wait_until(lambda: statuses)
        old.moco("backup", backup := tmp_path / "backup.zip")
    finally:
        stop.set()
        thread.join()
    assert set(statuses) == {201}

    new = machine("new", template=None)
    new.moco("restore", backup)
    rows = new.python(EVERYTHING)
    submitted = [claim for claim in rows["datasets.Claim"] if claim["state"] == "submitted"]
    counted = sum(image["caption_count"] for image in rows["datasets.Image"])
    assert 25 < len(rows["datasets.Caption"]) == counted == 25 + len(submitted)


def test_backup_and_restore_refuse_what_would_lose_data(old, machine, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    assert "left alone" in old.moco("backup", notes, status=1)["error"]
    old.moco("backup", backup := tmp_path / "backup.zip")
    assert "never overwrites" in old.moco("restore", backup, status=1)["error"]

    new, content = machine("new", template=None), backup.read_bytes()
    (cut := tmp_path / "cut.zip").write_bytes(content[: len(content) // 2])
    assert "cut short" in new.moco("restore", cut, status=1)["error"]
    with zipfile.ZipFile(backup) as archive:
        manifest = json.loads(archive.read("manifest.json"))
        middle = archive.getinfo("tables/datasets_caption.jsonl").header_offset + 200
    (damaged := tmp_path / "damaged.zip").write_bytes(content[:middle] + b"\0" * 40 + content[middle + 40 :])
    assert "damaged" in new.moco("restore", damaged, status=1)["error"]
    with zipfile.ZipFile(newer := tmp_path / "newer.zip", "w") as archive:
        archive.writestr(
            "manifest.json", json.dumps({**manifest, "migrations": [["datasets", "9999_later"]]})
        )
    assert "newer" in new.moco("restore", newer, status=1)["error"]
    assert new.moco("restore", backup)["people"] == 1


def test_upgrading_the_embedded_database_copies_it_first(old):
    old.python(
        "from django.core.management import call_command\n"
        "call_command('migrate', 'sessions', 'zero', verbosity=0)"
    )
    old.moco("user", "token", "ada")
    (copy,) = (old.folder / "data/backups").iterdir()
    with closing(sqlite3.connect(copy)) as before:
        assert before.execute("SELECT count(*) FROM datasets_caption").fetchone() == (25,)
        assert not before.execute("SELECT name FROM sqlite_master WHERE name = 'django_session'").fetchall()

    with closing(sqlite3.connect(old.folder / "data/moco.sqlite3")) as database, database:
        database.execute(
            "INSERT INTO django_migrations (app, name, applied) "
            "VALUES ('datasets', '9999_later', '2030-01-01')"
        )
    assert "newer MOCO Studio" in old.moco("user", "token", "ada", status=1)["error"]


def test_an_incomplete_or_empty_backup_never_replaces_a_good_one(old, machine, tmp_path):
    old.moco("backup", backup := tmp_path / "backup.zip")
    good, elsewhere = backup.read_bytes(), machine("elsewhere")
    assert "has no datasets" in elsewhere.moco("backup", backup, status=1)["error"]
    shutil.rmtree(old.folder / "data/files")
    assert "lacks 46 files" in old.moco("backup", backup, status=1)["error"]  # 45 images and a snapshot
    assert backup.read_bytes() == good and not list(tmp_path.glob(".partial*"))

    old.moco("backup", backup, "--allow-missing")
    restore = subprocess.run(
        elsewhere.command("restore", backup), env=elsewhere.environment, capture_output=True
    )
    assert b"Warning: this backup lacks 46 files" in restore.stdout
