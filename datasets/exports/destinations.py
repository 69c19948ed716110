"""Where an export's files go: a zip, or a folder in which nothing of anyone else's is overwritten."""

import hashlib
import json
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from datasets.formats.scanner import GENERATOR, MANIFEST
from datasets.formats.sources import is_within
from datasets.formats.values import has_image_suffix
from moco_common.errors import MocoError
from worker.drafts import draft_folder

Opener = Callable[[str], IO[bytes]]


@contextmanager
def into_zip(file: IO[bytes]) -> Iterator[Opener]:
    """Yield a function that opens a member of a new zip. Dates are fixed, so the bytes are reproducible."""
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:

        def open_member(name: str) -> IO[bytes]:
            if has_image_suffix(name):
                return archive.open(zipfile.ZipInfo(name), "w")  # stored as it is
            return archive.open(name, "w", force_zip64=True)

        yield open_member
        for member in archive.infolist():
            member.external_attr = 0o100644 << 16


@contextmanager
def into_path(out: Path) -> Iterator[Opener]:
    """Yield a function that opens a file in a folder or zip. Nothing appears until all is written."""
    is_zip = out.suffix.lower() == ".zip" and not out.is_dir()
    if not is_zip and out.exists() and not out.is_dir():
        raise MocoError(f"{out} is a file. Name a folder, or a file that ends in .zip.")
    if is_zip and out.exists() and not _is_our_zip(out):
        raise MocoError(f"{out} exists and is not an earlier export, so it was not overwritten.")
    with draft_folder(out.parent if is_zip else out) as draft:
        if is_zip:
            with (draft / out.name).open("wb") as file, into_zip(file) as opener:
                yield opener
            (draft / out.name).replace(out)
        else:
            yield lambda name: _create(draft / name)
            _replace_export(draft, out)


def _create(path: Path) -> IO[bytes]:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("xb")  # fails if the file system takes two of the names for one


def _is_our_zip(path: Path) -> bool:
    with (
        suppress(zipfile.BadZipFile, KeyError),
        zipfile.ZipFile(path) as archive,
        archive.open(MANIFEST) as file,
    ):
        return GENERATOR.encode() in file.read(100)
    return False


def _replace_export(draft: Path, out: Path) -> None:
    new = _checksums(draft)
    old = _checksums(out)
    for name in new:
        if (out / name).exists() and _checksum(out / name) not in (old.get(name), new[name]):
            raise MocoError(
                f"{out / name} would be overwritten, and is not from an export. Use an empty folder."
            )
    # A file left from an earlier export, such as a split now empty, would pass for part of this one.
    for name in old.keys() - new.keys():
        if is_within(out / name, [out.resolve()]) and _checksum(out / name) == old[name]:
            (out / name).unlink()
    for name in new:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(out / name)


def _checksums(folder: Path) -> dict[str, str]:
    """What the manifest lists, and last the manifest itself; nothing if it is not ours."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["generator"] == GENERATOR:
            listed = {file["path"]: file["sha256"] for file in manifest["files"]}
            return listed | {MANIFEST: _checksum(folder / MANIFEST)}
    return {}


def _checksum(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
