"""Jobs as earlier releases stored them still load, and run if they were queued."""

import pytest

from datasets.models import Dataset, Role
from tests.datasets.files import write
from worker.kinds import KINDS, kind_of
from worker.models import Job
from worker.runner import run_job

# The parameters of each kind in release 0.2.0. Release 0.1.0 stored the same or fewer.
PICTURE = {"jpeg": "", "sha256": "0"}
SOURCE = {"path": "", "images": "", "upload": "", "within_roots": False}
EXPORT = {"format": "coco", "splits": [], "approved_only": False, "with_images": False, "model": ""}
STORED = {
    **{name: {"dataset": 1} for name in ("audit", "delete-dataset", "knowledge-wordnet", "map", "vectors")},
    **{name: {"dataset": 1, "background": True} for name in ("count", "fit", "learn")},
    **{name: {"model": 1} for name in ("check-model", "keep-best-epoch", "train")},
    "bulk": {"dataset": 1, "action": "tidy", "options": {}, "images": [1]},
    "comparison": {"comparison": 1},
    "convert-labels": {"as_suggestions": False, "dry_run": False},
    "demo": {},
    "effort": {"dataset": 1, "split": "test"},
    "evaluate": {"evaluation": 1, "metrics": ["CIDEr"]},
    "export": {"options": EXPORT, "snapshot": None, "out": ""},
    "import": {**SOURCE, "options": {"dry_run": True}, "test_percent": 0},
    "knowledge-wikipedia": {"dataset": 1, "contact": "a@example.org", "cnn_labels": True},
    "next-words": {"model": 1, "sha256": "0", "text": "A"},
    "occlusion": {"model": 1, "sha256": "0"},
    "precaption": {"dataset": 1, "model": "auto", "split": ""},
    "search": {"dataset": 1, "about": "a boat", "filters": {}},
    "steer": {"claim": 1, "text": "boat"},
    "study": {"study": 1},
    "try-model": {"model": 1, "picture": PICTURE, "guide": "", "phrase": ""},
    "try-prompt": {"dataset": 1, "model": "", "prompt": "Describe it."},
    "undo": {"activity": 1},
    "undo-batch": {"batch": 1},
}


@pytest.mark.parametrize("name", STORED)
def test_stored_parameters_load(name):
    job = Job(kind=name, params=STORED[name])
    kind = kind_of(job)
    assert isinstance(kind.params_of(job), kind.params_class)


def test_every_kind_has_a_handler_and_a_role():
    for kind in KINDS.values():
        assert kind._handler and kind.role in Role.values, kind.name


def test_queued_jobs_run(database, tmp_path):
    def run(kind, **changes):
        job = Job.objects.create(kind=kind, scope="old", params=STORED[kind] | changes)
        run_job(job.pk)
        job.refresh_from_db()
        assert job.status == "done", job.log
        return job.result

    write(tmp_path / "photos", {"a.jpg": 1, "b.jpg": 2, "a.txt": "A boat on a lake."})
    options = {"split": "", "format_name": "", "columns": {"": {}}, "dry_run": False}
    run("import", path=str(tmp_path / "photos"), options=options, test_percent=100)
    assert run("export", out=str(tmp_path / "out"))["splits"] == {"test": {"images": 1, "captions": 1}}
    assert run("delete-dataset", dataset=Dataset.objects.get().pk) == {"images": 2}
