"""Downloading pretrained weights, with progress that people can see."""

import threading
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any

from captioning.ml.encoders.names import CLIP_PREFIX, TIMM_PREFIX
from moco_common.errors import MocoError
from worker.context import JobContext

WANTED_FILES = ["*.safetensors", "*.json", "*.txt", "*.model", "*.jinja"]


class MissingWeights(MocoError):
    """A model is neither on this machine nor within its reach."""


def has_local_weights(name: str) -> bool:
    """Say whether loading a model, by its name or folder, would download nothing."""
    return Path(name).is_dir() or any(_cache_folder(name).glob("snapshots/*/*.safetensors"))


def fetch_weights(name: str, job: JobContext) -> None:
    """Download a transformers model unless it is here already. The job shows its name, size and progress."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    if name.startswith((CLIP_PREFIX, TIMM_PREFIX)) or has_local_weights(name):
        return
    disable_progress_bars()
    size = Future[int]()
    finished = Future[object]()

    def download() -> None:
        wanted: dict[str, Any] = {"allow_patterns": WANTED_FILES, "ignore_patterns": ["*/*"]}
        try:
            size.set_result(sum(file.file_size for file in snapshot_download(name, dry_run=True, **wanted)))
            finished.set_result(snapshot_download(name, **wanted))
        except Exception as error:
            finished.set_exception(error)

    threading.Thread(target=download, daemon=True).start()
    while not wait([finished], timeout=0.5).done:
        total = round(size.result() / 1e6) if size.done() else 0
        done = sum(_size(file) for file in _cache_folder(name).glob("blobs/*")) // 10**6
        job.progress(min(done, total), total, f"Downloading {name}" + f" ({total:,} MB)" * bool(total))
    if error := finished.exception():
        cause = str(error).strip().partition("\n")[0]
        raise MissingWeights(
            f"Cannot load the weights of {name}. Check the name and that this machine reaches "
            f"huggingface.co, or download them elsewhere and give their folder instead. ({cause})"
        ) from error
    job.log(f"Downloaded {name}, {size.result() / 1e6:,.0f} MB.")


def _cache_folder(name: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE, "models--" + name.replace("/", "--"))


def _size(file: Path) -> int:
    try:
        return file.stat().st_size
    except FileNotFoundError:  # It was renamed as it finished.
        return 0
