import json
import zipfile

import pytest
from django.core.files.storage import default_storage

from moco_site.backups import FORMAT

MANIFEST = {"format": FORMAT, "format_version": 1, "release": "1", "migrations": []}
ENTRY = b"PK\x01\x02"  # starts a member's entry in the zip's directory


@pytest.mark.parametrize(("what", "offset"), [("encrypted flag", 8), ("method", 10), ("checksum", 16)])
def test_one_wrong_byte_is_found_before_anything_is_restored(what, offset, moco, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "backup.zip", "w") as archive:
        archive.writestr("manifest.json", json.dumps(MANIFEST))
        archive.writestr("files/whole", "fine")
        archive.writestr("files/broken", "fine")
    content = bytearray(path.read_bytes())
    content[content.rindex(ENTRY) + offset] ^= 1
    path.write_bytes(content)
    assert "is damaged" in moco("restore", path, status=1)["error"]
    assert not default_storage.exists("whole")


def test_a_manifest_that_lacks_its_migrations_is_no_backup(moco, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "backup.zip", "w") as archive:
        archive.writestr("manifest.json", json.dumps({"format": FORMAT}))
    assert "not a MOCO Studio backup" in moco("restore", path, status=1)["error"]
