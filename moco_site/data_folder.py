"""The data folder and the secret key in it."""

import os
import secrets
import tempfile
from pathlib import Path

from moco_common.errors import MocoError


def prepare(folder: Path) -> Path:
    folder = folder.expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / "tmp").mkdir(exist_ok=True)
    except OSError as error:
        raise MocoError(
            f"Cannot use {folder} as the data folder ({error.strerror}). Set MOCO_DATA_DIR to another."
        ) from error
    return folder


def secret_key(folder: Path) -> str:
    path = folder / "secret_key"
    if not path.exists():
        # Linking a finished file means that two processes starting together agree on one whole key.
        with tempfile.NamedTemporaryFile("w", dir=folder) as draft:
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            try:
                os.link(draft.name, path)
            except FileExistsError:
                pass
            except OSError:  # a file system without hard links
                path.write_text(Path(draft.name).read_text())
    return path.read_text().strip()
