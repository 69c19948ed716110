"""A purge, a deletion or an undo comes between a backup's tables and its files."""

import json
import zipfile

import pytest

from datasets.core.storage import original_name
from datasets.deletion.jobs import start_deletion
from datasets.deletion.services import purge_image
from datasets.imports.jobs import start_batch_undo
from datasets.models import Batch, Dataset, Image, Snapshot
from datasets.snapshots.services import take_snapshot
from moco_site import backups
from tests.datasets.files import write


def table(archive, model):
    names, *rows = map(json.loads, archive.read(f"tables/{model._meta.db_table}.jsonl").splitlines())
    return [model(**dict(zip(names, row, strict=True))) for row in rows]


@pytest.fixture
def interrupt(dataset, moco, tmp_path, settings, monkeypatch):
    """Fills the dataset `d`. `interrupt(*steps)` runs a step each time that a backup has read its tables."""
    settings.MEDIA_ROOT = tmp_path / "files"
    moco("import", "d", write(tmp_path / "first", {f"{number}.jpg": number for number in range(4)}))
    take_snapshot(dataset=Dataset.objects.get(slug="d"))
    moco("import", "d", write(tmp_path / "second", {"later.jpg": 9}))
    stored_files = backups.stored_files

    def plan(*steps):
        waiting = list(steps)

        def after_a_step(folder=""):
            if waiting and not folder:
                waiting.pop()()
            return stored_files(folder)

        monkeypatch.setattr(backups, "stored_files", after_a_step)

    return plan


def purge():
    purge_image(image=Image.objects.order_by("id").first())


@pytest.mark.parametrize(("work", "images", "snapshots"), [("purge", 4, 1), ("delete", 0, 0), ("undo", 4, 1)])
def test_the_backup_restores_whole(work, images, snapshots, interrupt, admin, moco, tmp_path, server):
    steps = {
        "purge": purge,
        "delete": lambda: start_deletion(dataset=Dataset.objects.get(slug="d"), confirmation="d", user=admin),
        "undo": lambda: start_batch_undo(batch=Batch.objects.latest("id"), user=admin),
    }
    interrupt(steps[work])
    moco("backup", tmp_path / "backup.zip")
    with zipfile.ZipFile(tmp_path / "backup.zip") as archive:
        needed = [original_name(image.sha256) for image in table(archive, Image)]
        needed += [snapshot.file_name for snapshot in table(archive, Snapshot)]
        assert len(needed) == images + snapshots
        assert {f"files/{name}" for name in needed} <= set(archive.namelist())
    assert server.moco("restore", tmp_path / "backup.zip")["missing_files"] == []


def test_a_backup_that_is_overtaken_every_time_fails(interrupt, moco, tmp_path):
    interrupt(*[purge] * backups.TRIES)
    assert "purged or deleted during each" in moco("backup", tmp_path / "backup.zip", status=1)["error"]
    assert not (tmp_path / "backup.zip").exists()
