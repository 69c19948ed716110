"""Model files in Django's storage, which need not be a local disk."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

from cachetools import cached
from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.http import FileResponse

from captioning.ml.errors import ModelUnavailable
from captioning.models import TrainedModel
from moco_common.caches import bounded_cache
from moco_common.errors import MocoError

if TYPE_CHECKING:
    from captioning.ml.model_file import Model


@contextmanager
def scratch_path() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=settings.FILE_UPLOAD_TEMP_DIR) as folder:
        yield Path(folder, "model.safetensors")


@contextmanager
def local_copy(source: IO[bytes]) -> Iterator[Path]:
    with scratch_path() as path:
        with path.open("wb") as copy:
            shutil.copyfileobj(source, copy)
        yield path


def store(name: str, path: Path) -> str:
    """Returns the file's SHA-256."""
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        default_storage.save(name, File(file))
    return sha256


def open_stored(name: str) -> IO[bytes]:
    try:
        return default_storage.open(name)
    except FileNotFoundError:
        raise MocoError(f"The model's file {name} is missing. Train or upload it again.") from None


@cached(bounded_cache(2))  # A stored file never changes.
def load_stored(name: str) -> "Model":
    from captioning.ml.model_file import load_model

    try:
        with open_stored(name) as stored, local_copy(stored) as path:
            return load_model(path, settings.MOCO_DEVICE)
    except MocoError as error:
        raise ModelUnavailable(str(error)) from error


def model_file_response(model: TrainedModel) -> FileResponse:
    name = f"{model.dataset.slug}-{model.method}-{model.pk}.safetensors"
    return FileResponse(open_stored(model.file_name), as_attachment=True, filename=name)
