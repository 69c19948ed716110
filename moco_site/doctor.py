"""Checks of an installation. A failure means that something is broken; a warning, that a feature is off."""

import gzip
import hashlib
import shutil
import uuid
import zlib
from collections.abc import Callable, Iterator
from importlib import metadata
from importlib.util import find_spec
from typing import NamedTuple

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection
from kombu.utils.url import maybe_sanitize_url

from captioning.embeddings.weights import has_local_weights
from captioning.evaluation.report import java_options
from captioning.metrics import unavailable_metrics
from captioning.ml.encoders.names import DINOV2, SENTENCE_ENCODER
from captioning.models import TrainedModel
from datasets.core.storage import original_name
from datasets.models import Image, Snapshot
from moco_common import __version__
from moco_common.errors import MocoError
from moco_common.text import first_few
from moco_site.backups import stored_files
from worker.db.connection import migrate_if_needed
from worker.models import Worker, heartbeat_cutoff
from worker.registry import QUEUES

LOW_DISK_BYTES = 2 * 1000**3
NAMED = 10


class CheckResult(NamedTuple):
    check: str
    status: str  # "ok", "warning" or "failed"
    message: str


class CheckWarning(Exception):
    pass


def run_checks() -> Iterator[CheckResult]:
    checks: dict[str, Callable[[], str]] = {
        "packages": _packages,
        "database": _database,
        "broker": _broker,
        "workers": _workers,
        "storage": _storage,
        "disk": _disk,
        "device": _device,
        "METEOR": lambda: _java_metric("METEOR"),
        "SPICE": lambda: _java_metric("SPICE"),
        "weights": _weights,
        "files": _files,
    }
    for name, check in checks.items():
        try:
            yield CheckResult(name, "ok", check())
        except CheckWarning as warning:
            yield CheckResult(name, "warning", str(warning))
        except Exception as error:  # each library has its own errors, and the other checks must still run
            yield CheckResult(name, "failed", " ".join(str(error).split()) or type(error).__name__)


def _packages() -> str:
    try:
        version = metadata.version("datasets")
    except metadata.PackageNotFoundError:
        return f"MOCO Studio {__version__}"
    raise MocoError(
        f"Hugging Face's `datasets` {version} is installed here, and has the name of one of our packages. "
        "Install MOCO Studio into an environment of its own."
    )


def _database() -> str:
    migrate_if_needed()
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            if (verdict := cursor.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
                raise MocoError(f"SQLite finds damage ({verdict}). Restore a backup.")
    version = ".".join(map(str, connection.get_database_version()))
    return f"{connection.display_name} {version}, {connection.settings_dict['NAME']}"


def _broker() -> str:
    from worker.celery import app

    with app.connection_for_write() as broker:
        broker.ensure_connection(max_retries=0).default_channel.queue_declare("default")
    if settings.REDIS_URL:
        return f"Redis, {maybe_sanitize_url(settings.REDIS_URL)}"
    if connection.vendor != "sqlite":
        raise CheckWarning(
            "It is in the data folder, so workers on other machines get no jobs. Set REDIS_URL."
        )
    return "in the data folder"


def _workers() -> str:
    served = set(Worker.objects.filter(heartbeat_at__gt=heartbeat_cutoff()).values_list("queue", flat=True))
    if idle := [queue for queue in QUEUES if queue not in served]:
        raise CheckWarning(
            f"None is running for {', '.join(idle)}. `moco serve` or `moco worker` starts them."
        )
    return "every queue has one"


def _storage() -> str:
    name = default_storage.save(f".doctor-{uuid.uuid4().hex}", ContentFile(b"probe"))
    try:
        with default_storage.open(name) as file:
            if file.read() != b"probe":
                raise MocoError("A file that was written came back changed.")
    finally:
        default_storage.delete(name)
    return f"{settings.MOCO_FILES} can be written and read"


def _disk() -> str:
    folders = [folder for folder in (settings.MOCO_DATA_DIR, settings.MEDIA_ROOT) if folder.exists()]
    free, folder = min((shutil.disk_usage(folder).free, folder) for folder in folders)
    message = f"{free / 1e9:,.1f} GB free for {folder}"
    if free < LOW_DISK_BYTES:
        raise CheckWarning(f"Only {message}.")
    return message


def _device() -> str:
    if not find_spec("torch"):
        raise CheckWarning(
            "torch is not installed, so this machine can run no model. scripts/setup installs it."
        )
    from captioning.ml.devices import UNUSABLE, describe_device

    if UNUSABLE in (description := describe_device(settings.MOCO_DEVICE)):
        raise CheckWarning(f"Models run on {description}.")
    return description


def _java_metric(name: str) -> str:
    if reason := unavailable_metrics(java_options()).get(name):
        raise CheckWarning(reason)
    return "can run"


def _weights() -> str:
    wanted = DINOV2, SENTENCE_ENCODER, settings.MOCO_VLM, settings.MOCO_IMAGE_TEXT_MODEL
    if absent := [name for name in wanted if name and not has_local_weights(name)]:
        raise CheckWarning(
            f"{' and '.join(absent)} will be downloaded on first use. "
            "Without internet, bring a bundle, as the operating guide describes."
        )
    return "the default models are on this machine"


def _files() -> str:
    images = dict(Image.objects.values_list("sha256", "name"))
    snapshots = {snapshot.file_name: snapshot for snapshot in Snapshot.objects.select_related("dataset")}
    models = list(TrainedModel.objects.filter(ready=True).only("key", "report"))
    bad = [name for sha256, name in images.items() if _digest(original_name(sha256)) != sha256]
    bad += [
        f"snapshot {snapshot.number} of {snapshot.dataset.slug}"
        for name, snapshot in snapshots.items()
        if _digest(name) != snapshot.content_hash
    ]
    bad += [f"model {model.pk}" for model in models if _digest(model.file_name) != model.report["sha256"]]
    if bad:
        raise MocoError(
            f"{len(bad):,} missing or changed: {first_few(bad, NAMED)}. "
            "Copy them back from a backup's `files` folder."
        )
    stray = sorted(set(stored_files("images/")) - set(map(original_name, images)))
    if stray:
        raise CheckWarning(
            f"Stored files that no image uses: {len(stray):,}, such as {', '.join(stray[:3])}. "
            "If an import or an undo was stopped, run it again. If none is running, they can be deleted."
        )
    return f"all in order (images: {len(images):,}, snapshots: {len(snapshots):,}, models: {len(models):,})"


def _digest(name: str) -> str | None:
    try:
        with default_storage.open(name) as stored:
            file = gzip.open(stored) if name.endswith(".gz") else stored  # noqa: SIM115
            return hashlib.file_digest(file, "sha256").hexdigest()
    except (FileNotFoundError, gzip.BadGzipFile, EOFError, zlib.error):
        return None
