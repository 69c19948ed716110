import os

import pytest

from worker.drafts import draft_folder, remove_abandoned_drafts


@pytest.mark.parametrize("command", ["export", "backup"])
def test_a_run_removes_what_a_killed_one_left_and_spares_a_live_one(command, demo, moco, tmp_path):
    with draft_folder(tmp_path) as live:
        (killed := tmp_path / ".partial-a1b2c3d4").mkdir()
        (killed / "half.json").touch()
        moco(
            *{"export": ["export", "demo", tmp_path], "backup": ["backup", tmp_path / "backup.zip"]}[command]
        )
        assert list(tmp_path.glob(".partial-*")) == [live]
    assert not list(tmp_path.glob(".partial-*"))


def test_day_old_temporary_files_are_removed(settings, tmp_path):
    settings.MEDIA_ROOT, settings.FILE_UPLOAD_TEMP_DIR = tmp_path / "files", tmp_path / "tmp"
    old = ["files/exports/1/.partial-old", "files/exports/1/7.zip", "tmp/scratch/model"]
    for name in [*old, "files/.partial-new"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    for name in [*old, "tmp/scratch"]:
        os.utime(tmp_path / name, (0, 0))
    remove_abandoned_drafts()
    assert {path.name for path in tmp_path.rglob("*") if path.is_file()} == {"7.zip", ".partial-new"}
