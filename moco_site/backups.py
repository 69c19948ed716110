"""A backup is a zip of `manifest.json`, `tables/*.jsonl` and `files/`.

The manifest names the migrations that the tables fit. A later release builds that schema, fills it, and
migrates on, so it opens every earlier backup.
"""

import base64
import json
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date
from itertools import islice
from pathlib import Path
from typing import Any
from uuid import UUID

from django.apps import apps
from django.apps.registry import Apps
from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import connection, connections, models, transaction
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from captioning.models import TrainedModel
from datasets.core.storage import image_files_lock, original_name
from datasets.models import Dataset, Image, Snapshot, User
from moco_common import __version__
from moco_common.errors import MocoError
from moco_site import APPS
from worker.db.bulk import insert_rows
from worker.db.connection import repeatable_read
from worker.db.locks import named_lock
from worker.drafts import draft_folder
from worker.models import Job

FORMAT = "moco-studio-backup"
FORMAT_VERSION = 1
TRIES = 3
REGENERATED_FOLDERS = ("renditions", "exports")
_SHORT_LIVED = ("moco_site.SentForm", "worker.Part", "worker.Worker")
# What zipfile raises depends on which byte is wrong: a flag can turn into "encrypted", or a name into noise.
_READ_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError)


def make_backup(path: Path, *, allow_missing: bool = False) -> dict[str, Any]:
    """Write a backup and return a summary. People can keep working, as the tables are read consistently.

    An empty or incomplete backup is refused, so that it never takes the place of a good one.
    """
    if path.is_dir():
        raise MocoError(f"{path} is a folder. Name a file, such as {path / 'moco-backup.zip'}.")
    had_datasets = False
    if path.exists():
        old = _open_backup(path, f"{path} exists and is not a backup, so it was left alone.")[0]
        with old, suppress(*_READ_ERRORS), old.open(f"tables/{Dataset._meta.db_table}.jsonl") as table:
            had_datasets = len(table.readlines()) > 1
    if not Dataset.objects.exists() and (had_datasets or not User.objects.exists()):
        raise MocoError(
            f"No backup was written, because the installation in {settings.MOCO_DATA_DIR} has no datasets. "
            "Check MOCO_DATA_DIR and DATABASE_URL."
        )
    with draft_folder(path.parent) as folder:
        draft = folder / "backup.zip"
        draft.touch(0o600)  # it holds password hashes
        result = _write_whole(draft)
        if (missing := result["missing_files"]) and not allow_missing:
            raise MocoError(
                f"No backup was written, because {settings.MOCO_FILES} lacks {len(missing):,} files, such as "
                f"{missing[0]}. Check that it is mounted. If the files are lost, add --allow-missing."
            )
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    return {"file": str(path), "bytes": path.stat().st_size, **result}


def _write_whole(draft: Path) -> dict[str, Any]:
    """Write the backup, and begin again if a purge or a deletion took a file that its tables name."""
    for _ in range(TRIES):
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            result = _write(archive)
        if not result["missing_files"]:
            return result
        with image_files_lock():  # which waits for a purge that has taken a file but not yet its row
            still_needed = _needed_files()
        if still_needed.issuperset(result["missing_files"]):
            return result
    raise MocoError(
        f"No backup was written, because files were purged or deleted during each of {TRIES} tries. "
        "Run it again when that work has ended."
    )


def _write(archive: zipfile.ZipFile) -> dict[str, Any]:
    with repeatable_read():
        for model in stored_models(apps):
            with archive.open(f"tables/{model._meta.db_table}.jsonl", "w", force_zip64=True) as table:
                table.writelines(dump_table(model))
        missing = _needed_files()
    files = 0
    for name in stored_files():
        try:
            source = default_storage.open(name)
        except FileNotFoundError:
            continue  # deleted since it was listed
        with source, archive.open(zipfile.ZipInfo(f"files/{name}"), "w", force_zip64=True) as copy:
            shutil.copyfileobj(source, copy)
        missing.discard(name)
        files += 1
    leaves = MigrationExecutor(connection).loader.graph.leaf_nodes()
    manifest = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "release": __version__,
        "made_at": timezone.now().isoformat(),
        "migrations": [leaf for leaf in leaves if leaf[0] in APPS],
    }
    archive.writestr("manifest.json", json.dumps(manifest, indent=1))
    return {"files": files, "missing_files": sorted(missing)}


def _needed_files() -> set[str]:
    """Return the names of the images, snapshots and models that the database expects in storage."""
    return {
        *map(original_name, Image.objects.values_list("sha256", flat=True).distinct()),
        *(snapshot.file_name for snapshot in Snapshot.objects.only("dataset", "content_hash")),
        *(model.file_name for model in TrainedModel.objects.filter(ready=True).only("key")),
    }


def stored_files(folder: str = "") -> Iterator[str]:
    try:
        folders, names = default_storage.listdir(folder)
    except FileNotFoundError:
        return
    yield from (folder + name for name in sorted(names) if not name.startswith("."))
    for name in sorted(folders):
        if folder + name not in REGENERATED_FOLDERS:
            yield from stored_files(f"{folder}{name}/")


def _open_backup(path: Path, refusal: str) -> tuple[zipfile.ZipFile, dict[str, Any]]:
    try:
        archive = zipfile.ZipFile(path)
        manifest = json.loads(archive.read("manifest.json"))
        if manifest["format"] == FORMAT and manifest.keys() >= {"format_version", "release", "migrations"}:
            return archive, manifest
    except (*_READ_ERRORS, TypeError):
        pass
    raise MocoError(refusal)


def restore_backup(path: Path) -> dict[str, Any]:
    archive, manifest = _open_backup(path, f"{path} is not a MOCO Studio backup, or is cut short.")
    with archive, named_lock("migrate"):
        executor = MigrationExecutor(connection)
        targets = [tuple(migration) for migration in manifest["migrations"]]
        if manifest["format_version"] > FORMAT_VERSION or set(targets) - executor.loader.graph.nodes.keys():
            raise MocoError(
                f"This backup is from a newer MOCO Studio ({manifest['release']}). Upgrade first."
            )
        if User.objects.exists() or Dataset.objects.exists():
            raise MocoError(
                "This installation already has people or datasets, and a restore never overwrites them. "
                "Point MOCO_DATA_DIR, or DATABASE_URL, at an empty one."
            )
        try:
            # Checksums come at the end of each member, which is too late once it is being written.
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(f"{damaged} does not match its checksum")
            files = _restore_files(archive)
            for target in targets:
                MigrationExecutor(connection).migrate([target])
            rows = _restore_tables(archive, executor.loader.project_state(targets).apps)
        except _READ_ERRORS as error:
            raise MocoError(f"{path} is damaged, and nothing was restored: {error}") from error
        finally:
            call_command("migrate", verbosity=0, interactive=False)
    Job.objects.filter(status__in=Job.ACTIVE).update(status=Job.Status.CANCELLED, finished_at=timezone.now())
    missing = _needed_files() - {name.removeprefix("files/") for name in archive.namelist()}
    counts = {
        "datasets": Dataset.objects.count(),
        "people": User.objects.count(),
        "rows": rows,
        "files": files,
    }
    return {**counts, "missing_files": sorted(name for name in missing if not default_storage.exists(name))}


def _restore_files(archive: zipfile.ZipFile) -> int:
    members = [member for member in archive.infolist() if member.filename.startswith("files/")]
    for member in members:
        name = member.filename.removeprefix("files/")
        if {"", ".."} & set(name.split("/")):
            raise zipfile.BadZipFile(f"it holds the path {member.filename!r}")
        with archive.open(member) as source:
            content = File(source)
            content.size = member.file_size
            default_storage.save(name, content)
    return len(members)


@transaction.atomic
def _restore_tables(archive: zipfile.ZipFile, then: Any) -> int:
    models = stored_models(then)
    rows = 0
    for model in models:
        model._base_manager.all().delete()  # at most the jobs of commands that failed here
    for model in models:
        with archive.open(f"tables/{model._meta.db_table}.jsonl") as table:
            rows += load_table(model, table)
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)
    return rows


def stored_models(apps: Apps) -> list[type[models.Model]]:
    """Return the models to back up, without sessions, failed sign-ins, sent forms, workers and parts."""
    return [
        model
        for model in apps.get_models(include_auto_created=True)
        if model._meta.app_label in APPS and model._meta.managed and model._meta.label not in _SHORT_LIVED
    ]


def dump_table(model: type[models.Model]) -> Iterator[bytes]:
    """Yield a JSON line of the field names, then one for each row."""
    names = [field.attname for field in model._meta.concrete_fields]
    yield _line(names)
    yield from map(_line, model._base_manager.order_by("pk").values_list(*names).iterator(2000))


def _line(values: Iterable[Any]) -> bytes:
    return json.dumps(values, default=_as_text, separators=(",", ":")).encode() + b"\n"


def _as_text(value: object) -> str:
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    if isinstance(value, date | UUID):
        return str(value)
    raise TypeError(f"A backup cannot hold a {type(value).__name__}.")


def load_table(model: type[models.Model], lines: Iterator[bytes]) -> int:
    """Insert the dumped rows and return their number. Saving models would reset their creation times."""
    names = json.loads(next(lines))
    count = 0
    by_name = {field.attname: field for field in model._meta.concrete_fields}
    fields = [by_name[name] for name in names]
    database = connections["default"]
    while batch := list(islice(lines, 2000)):
        rows = (zip(fields, json.loads(line), strict=True) for line in batch)
        values = [[f.get_db_prep_save(f.to_python(v), database) for f, v in row] for row in rows]
        insert_rows(model, names, values)
        count += len(batch)
    return count
