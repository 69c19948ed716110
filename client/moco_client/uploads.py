"""Sends a folder to the server in many requests, each of which streams its files from disk."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from tqdm.utils import CallbackIOWrapper

from moco_client.connection import Connection, MocoError

FILES_PER_REQUEST = 100
BYTES_PER_REQUEST = 50_000_000  # a larger file goes alone


def list_files(source: Path) -> dict[str, Path]:
    """Map the name that each file is sent under to its path. Hidden files and folders are left out."""
    if source.is_file():
        return {source.name: source}
    if not source.is_dir():
        raise MocoError(f"There is no file or folder {source}.")

    def refuse(error: OSError) -> None:
        raise MocoError(f"Cannot read {error.filename}: {error.strerror}.") from error

    found = {}
    for folder, folders, names in os.walk(source, onerror=refuse, followlinks=True):
        real = Path(folder).resolve()
        # A link to a folder above it would never end.
        folders[:] = [
            child
            for child in folders
            if child[0] != "." and not real.is_relative_to(Path(folder, child).resolve())
        ]
        for path in (Path(folder, name) for name in names if name[0] != "."):
            name = f"{source.name}/{path.relative_to(source).as_posix()}"
            if not path.is_file():
                raise MocoError(f"Cannot read {path}: it is a broken link, or not a plain file.")
            found[os.fsencode(name).decode(errors="replace")] = path
    if not found:
        raise MocoError(f"There are no files in {source}.")
    return dict(sorted(found.items()))


def _batches(sizes: dict[str, int]) -> Iterator[list[str]]:
    batch = list[str]()
    total = 0
    for name, size in sizes.items():
        if batch and (len(batch) == FILES_PER_REQUEST or total + size > BYTES_PER_REQUEST):
            yield batch
            batch = []
            total = 0
        batch.append(name)
        total += size
    yield batch


def send_files(connection: Connection, route: str, files: dict[str, Path]) -> None:
    """Send files from `list_files` to the route of an upload, with a progress bar."""
    sizes = {name: path.stat().st_size for name, path in files.items()}
    with connection.bar("Uploading", sum(sizes.values()), "B") as bar:
        for names in _batches(sizes):
            with ExitStack() as stack:
                opened = [stack.enter_context(files[name].open("rb")) for name in names]
                parts = [("file", ("part", CallbackIOWrapper(bar.update, file))) for file in opened]
                connection.request("POST", route, data={"name": names}, files=parts)
