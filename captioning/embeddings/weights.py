"""Downloads pretrained weights with progress that people can see, and keeps all workers on one revision."""

import threading
import time
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.db import transaction

from captioning.ml.encoders.names import CLIP_PREFIX, TIMM_PREFIX
from captioning.ml.encoders.revisions import PINNED, cache_folder, has_all_weights, revision_in_use
from captioning.ml.errors import ModelUnavailable, cannot_load
from captioning.models import CachedCheck, Generation, Learning, WeightsRevision
from datasets.models import Vector
from moco_common.caches import unload_models
from moco_common.errors import MocoError
from worker.context import JobContext

SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
WEIGHTS = ["*.safetensors"]
ABANDONED_SECONDS = 600  # A part of a file that has not grown for this long is from a killed download.


def has_local_weights(name: str) -> bool:
    """Say whether loading a model, by its name or folder, would download nothing."""
    return Path(name).is_dir() or has_all_weights(name, _recorded_revision(name) or revision_in_use(name))


def fetch_weights(name: str, job: JobContext) -> None:
    """Download a transformers model unless it is here already. The job shows its name, size and progress.

    The first revision that any worker has is recorded, and from then on every worker loads that one.
    """
    if name.startswith((CLIP_PREFIX, TIMM_PREFIX)) or Path(name).is_dir():
        return
    recorded = _recorded_revision(name)
    if name in PINNED and PINNED[name] != recorded:  # `use_revision` has changed it.
        del PINNED[name]
        unload_models()
    revision = recorded or revision_in_use(name)
    if not has_all_weights(name, revision):
        revision = _download(name, recorded, job)
    if not recorded:
        with job.writing():
            WeightsRevision.objects.get_or_create(name=name, defaults={"revision": revision})
        fetch_weights(name, job)  # Another worker may have been first.
        return
    PINNED[name] = recorded


def use_revision(*, name: str, revision: str) -> str:
    """Move the installation to a branch or commit of a model, and return the commit.

    All that was cached from the earlier weights is forgotten.
    """
    if not WeightsRevision.objects.filter(name=name).exists():
        raise MocoError(f"No revision of {name} is recorded. `moco weights` lists those that are.")
    commit = revision
    if not has_all_weights(name, revision):
        try:
            commit = _download_files(name, revision)
        except Exception as error:
            raise cannot_load(name, error) from error
    with transaction.atomic():
        if WeightsRevision.objects.filter(name=name).exclude(revision=commit).update(revision=commit):
            Vector.objects.filter(encoder=name).delete()
            Generation.objects.filter(captioner="vlm").delete()
            CachedCheck.objects.all().delete()
        Learning.objects.update(caught_up_with="", missing_weights=[])
    return commit


def _recorded_revision(name: str) -> str:
    return WeightsRevision.objects.filter(name=name).values_list("revision", flat=True).first() or ""


def _download(name: str, revision: str, job: JobContext) -> str:
    """Download a revision, or else the newest, and return its commit."""
    from huggingface_hub import snapshot_download

    size = Future[int]()
    commit = Future[str]()

    def download() -> None:
        try:
            files = snapshot_download(name, dry_run=True, **_wanted(revision, SMALL_FILES + WEIGHTS))
            size.set_result(sum(file.file_size for file in files if file.will_download))
            commit.set_result(_download_files(name, revision))
        except Exception as error:
            commit.set_exception(error)

    earlier = _earlier_files(name)
    threading.Thread(target=download, daemon=True).start()
    while not wait([commit], timeout=0.5).done:
        total = round(size.result() / 1e6) if size.done() else 0
        done = sum(new for file, new in _file_sizes(name).items() if earlier.get(file) != new) // 10**6
        job.progress(min(done, total), total, f"Downloading {name}" + (f" ({total:,} MB)" if total else ""))
    if error := commit.exception():
        failure = cannot_load(name, error)
        if revision:
            advice = f"This installation uses its revision {revision}, which `moco weights` can change."
            failure = ModelUnavailable(f"{failure} {advice}")
        raise failure from error
    job.log(f"Downloaded {name}, {size.result() / 1e6:,.0f} MB.")
    if not has_all_weights(name, commit.result()):
        raise ModelUnavailable(f"{name} has no weights in the safetensors format.")
    return commit.result()


def _download_files(name: str, revision: str) -> str:
    """Fetch the weights last, so that a model with all of them lacks nothing else. Return the commit."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    disable_progress_bars()
    commit = Path(snapshot_download(name, **_wanted(revision, SMALL_FILES))).name
    snapshot_download(name, **_wanted(commit, WEIGHTS))
    return commit


def _wanted(revision: str, patterns: list[str]) -> dict[str, Any]:
    return {"revision": revision or None, "allow_patterns": patterns, "ignore_patterns": ["*/*"]}


def _earlier_files(name: str) -> dict[Path, int]:
    """Delete what killed downloads left, and return the sizes of the model's other files."""
    for file in cache_folder(name).glob("blobs/*.incomplete"):
        with suppress(OSError):
            if time.time() - file.stat().st_mtime > ABANDONED_SECONDS:
                file.unlink()
    return _file_sizes(name)


def _file_sizes(name: str) -> dict[Path, int]:
    sizes = {}
    for file in cache_folder(name).glob("blobs/*"):
        with suppress(FileNotFoundError):  # It was renamed as it finished.
            sizes[file] = file.stat().st_size
    return sizes
