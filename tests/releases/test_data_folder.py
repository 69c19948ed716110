"""A whole data folder, as a release left it, must open with today's code.

Each `data.zip` holds drawn images with captions, labels, vectors, suggestions, a tiny model, evaluations
and an audit. An admin is signed in, an annotator has a token and an open claim, and a job is queued.
`expected.json` has what that release answered, and the pages that it served.
"""

import hashlib
import json
import sqlite3
import urllib.request
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from captioning.ml.model_file import load_model
from tests.releases.exports import annotation_hashes

pytestmark = pytest.mark.slow
FOLDERS = sorted(path.parent for path in Path(__file__).parent.glob("*/data.zip"))
REPLACED_COLUMN = "borrowed_from"  # A suggestion named an image there, and now names that image's caption.
BORROWED_TEXTS = """
SELECT suggestion.text, caption.text FROM datasets_suggestion suggestion
LEFT JOIN datasets_caption caption ON caption.id = suggestion.source_caption WHERE model = 'retrieval'
"""


@pytest.fixture(params=FOLDERS, ids=lambda path: path.name)
def release(request, new_server):
    """Unpacks the data folder for `new_server`, and returns what is expected of it."""
    with zipfile.ZipFile(request.param / "data.zip") as archive:
        archive.extractall(new_server.folder / "data")
    new_server.environment["DATABASE_URL"] = ""
    return json.loads((request.param / "expected.json").read_text())


def hashes(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def table_columns(database):
    """Each table's columns as a SELECT lists them, without SQLite's own tables and the text index."""
    tables = database.execute(
        "SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    )
    columns = "SELECT group_concat('\"' || name || '\"') FROM pragma_table_info(?) WHERE name != ?"
    return {
        table: database.execute(columns, [table, REPLACED_COLUMN]).fetchone()[0]
        for (table,) in tables.fetchall()
    }


def rows(database, tables):
    return {
        table: set(database.execute(f"SELECT {columns} FROM {table}")) for table, columns in tables.items()
    }


def test_opening_a_data_folder_keeps_every_row_and_file(release, new_server, tmp_path):
    data = new_server.folder / "data"
    with closing(sqlite3.connect(data / "moco.sqlite3")) as database:
        tables = table_columns(database)
        before, files = rows(database, tables), hashes(data / "files")
        assert new_server.moco("doctor")["ok"]
        new_server.python("")  # migrates, as any command does
        after = rows(database, tables)
        borrowed = database.execute(BORROWED_TEXTS).fetchall()
    assert borrowed and all(text == source for text, source in borrowed)
    assert len(before["datasets_caption"]) == 51
    assert {table: lost for table in tables if (lost := before[table] - after[table])} == {}
    assert hashes(data / "files") == files

    new_server.moco("export", "scenes", tmp_path / "out", "--snapshot", release["snapshot"])
    assert annotation_hashes(tmp_path / "out") == release["export"]
    scores = new_server.moco("evaluate", "scenes", "--model=retrieval", "--metrics=bleu,rouge,cider")[
        "scores"
    ]
    assert scores == pytest.approx(release["retrieval_scores"])

    (model,) = (data / "files/models").iterdir()
    (image,) = (data / "files/images").rglob(release["model"]["image"])
    assert load_model(model, "cpu").caption(image) == release["model"]["caption"]


def test_work_goes_on_where_the_release_left_it(release, new_server):
    server, token = new_server.start("--no-workers"), release["token"]
    for path in release["pages"]:
        request = urllib.request.Request(
            server.url + path, headers={"Cookie": f"moco_session={release['session']}"}
        )
        with urllib.request.urlopen(request) as response:
            assert (response.status, response.url) == (200, server.url + path)

    _, page = server.request("GET", "/api/v1/datasets/scenes/images/?q=cafe", token=token)
    assert [each["text"] for each in page["results"][0]["captions"]] == ["A café by the 公园."]
    status, caption = server.request(
        "POST", f"/api/v1/claims/{release['open_claim']}/submit/", {"text": "New."}, token
    )
    assert (status, caption["status"]) == (201, "submitted")

    server.start_worker("default")
    admin = server.moco("user", "token", "admin")["token"]
    assert server.job(release["queued_job"], admin)["status"] == "done"
