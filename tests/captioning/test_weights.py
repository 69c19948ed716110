"""Downloads from a hub that is only a function here, and the revision that all workers keep to."""

import json
import os
import shutil
import time
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from captioning.embeddings.weights import fetch_weights, has_local_weights
from captioning.ml.encoders.revisions import PINNED, cache_folder
from captioning.ml.errors import ModelUnavailable
from captioning.ml.model_file import load_model
from captioning.training.storage import local_copy, open_stored
from datasets.models import Vector
from tests.tiny_models import cache_as

NAME = "team/model"
OLD, NEW = "a" * 40, "b" * 40
SHARDS = [f"model-{number}.safetensors" for number in range(4)]


@pytest.fixture
def job():
    shown = []
    return SimpleNamespace(
        writing=nullcontext, log=print, shown=shown, progress=lambda *now: shown.append(now)
    )


@pytest.fixture
def hub(database, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    state = SimpleNamespace(main=OLD, pause=0)

    def snapshot_download(name, revision, allow_patterns, dry_run=False, **_):
        commit = state.main if revision in (None, "main") else revision
        if dry_run:
            return [SimpleNamespace(file_size=8_000_000, will_download=True)]
        snapshot = cache_folder(name) / "snapshots" / commit
        snapshot.mkdir(parents=True, exist_ok=True)
        (snapshot / "model.safetensors.index.json").write_text(
            json.dumps({"weight_map": dict(enumerate(SHARDS))})
        )
        if "*.safetensors" in allow_patterns:
            time.sleep(state.pause)
            for shard in SHARDS:
                (snapshot / shard).touch()
        return str(snapshot)

    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot_download)
    return state


def test_a_model_is_here_only_with_all_its_shards(hub, job):
    fetch_weights(NAME, job)
    assert has_local_weights(NAME)
    (cache_folder(NAME) / "snapshots" / OLD / SHARDS[2]).unlink()
    assert not has_local_weights(NAME)
    fetch_weights(NAME, job)
    assert has_local_weights(NAME)


def test_what_a_killed_download_left_is_not_progress(hub, job):
    blobs = cache_folder(NAME) / "blobs"
    blobs.mkdir(parents=True)
    for name in ("recent.incomplete", "old.incomplete"):
        (blobs / name).write_bytes(bytes(3_000_000))
    os.utime(blobs / "old.incomplete", (0, 0))
    hub.pause = 0.8
    fetch_weights(NAME, job)
    assert {done for done, *_ in job.shown} == {0}
    assert [file.name for file in blobs.iterdir()] == ["recent.incomplete"]


def test_a_new_worker_gets_the_recorded_revision_until_that_is_changed(hub, job, moco):
    fetch_weights(NAME, job)
    Vector.objects.create(encoder=NAME, sha256="0", data=b"")
    hub.main = NEW
    shutil.rmtree(cache_folder(NAME))
    PINNED.clear()
    fetch_weights(NAME, job)
    assert (PINNED[NAME], moco("weights")["revisions"], Vector.objects.count()) == (OLD, {NAME: OLD}, 1)

    assert moco("weights", "--use", NAME, "main")["revisions"] == {NAME: NEW}
    fetch_weights(NAME, job)
    assert (PINNED[NAME], Vector.objects.count()) == (NEW, 0)


def test_an_adapter_is_not_put_on_another_revision(demo, tiny_vlm, tiny_folders, tiny_vlm_folders, moco):
    cache_as(tiny_folders / "cache", NAME, tiny_vlm_folders / "smolvlm")
    trained = moco("train", "demo", "--method=vlm", "--set=epochs=1", f"--set=encoder={NAME}")["model"]
    PINNED[NAME] = NEW
    with open_stored(demo.trained_models.get(pk=trained).file_name) as stored, local_copy(stored) as path:
        with pytest.raises(ModelUnavailable, match=r"tuned on revision 0{40}"):
            load_model(path)
        PINNED.clear()
        assert load_model(path).description.facts["revision"] == PINNED[NAME] == "0" * 40
