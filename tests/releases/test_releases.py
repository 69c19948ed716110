"""What each release stored must still open. A release adds a folder here, which is then never changed.

Its backup holds the demo at a small size, with one annotator's work and tiny models.
"""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from captioning.ml.data import Examples
from captioning.ml.model_file import load_model
from tests.releases.exports import annotation_hashes

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/backup.zip"))
ROW_COUNTS = """
from django.apps import apps
from moco_site.backups import stored_models
print(json.dumps({model._meta.db_table: model.objects.count() for model in stored_models(apps)}))
"""


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param / "backup.zip", json.loads((request.param / "expected.json").read_text())


@pytest.mark.slow
@pytest.mark.also_on_postgres
def test_a_releases_backup_restores_whole(release, server, tmp_path):
    backup, expected = release
    server.moco("restore", backup)
    with zipfile.ZipFile(backup) as archive:
        tables = [name for name in archive.namelist() if name.startswith("tables/")]
        stored = {Path(name).stem: len(archive.read(name).splitlines()) - 1 for name in tables}
    if backup.parent.name == "0.1.0":  # Its upgrade writes down the old defaults.
        stored["captioning_learning"] = stored["datasets_dataset"]
    assert server.python(ROW_COUNTS).items() >= stored.items()
    assert server.moco("doctor")["ok"]
    server.moco("backup", tmp_path / "upgraded.zip")
    with zipfile.ZipFile(tmp_path / "upgraded.zip") as archive:
        assert len(archive.read("tables/datasets_workday.jsonl").splitlines()) > 1

    server.moco("export", "demo", tmp_path / "out", "--snapshot", expected["snapshot"])
    assert annotation_hashes(tmp_path / "out") == expected["export"]
    token = server.moco("user", "token", "annotator")["token"]
    _, page = server.start("--no-workers").request("GET", "/api/v1/datasets/demo/images/?q=cafe", token=token)
    assert [each["text"] for each in page["results"][0]["captions"]] == ["A café by the 公园."]


def test_a_releases_models_write_the_same_captions(release, tmp_path):
    backup, expected = release
    for name, model in expected["models"].items():
        with zipfile.ZipFile(backup) as archive:
            network = load_model(archive.extract(f"files/{name}", tmp_path), "cpu").network
        features = np.linspace(-1, 1, model["features"], dtype=np.float16)[None]
        assert network.generate(Examples(["0" * 64], features, [[]]))[0][0].text == model["caption"]
