"""A file, a folder or a zip as one list of files."""

import lzma
import os
import re
import shutil
import stat
import tempfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO

from datasets.formats.records import Limits, Problem, ReadError, SourceFile
from datasets.formats.text import describe_decoding
from datasets.formats.values import MAX_NAME_LENGTH, excerpt
from moco_common.errors import MocoError
from moco_common.text import detect_encoding, is_unicode, storable

# What reading a file can raise when it, or the archive around it, is damaged.
READ_ERRORS = (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, NotImplementedError)

_JUNK_NAMES = frozenset(["__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"])
# These are read by jumping about, and each jump back in a zip unpacks the member again from its start.
_READ_BY_SEEKING = (".tar", ".parquet", ".xlsx", ".xlsm")
_UTF8_NAMES = 0x800
_ENCRYPTED = 0x1
_UNICODE_PATH = b"\x75\x70"


@dataclass
class Source:
    name: str  # of the folder or archive
    files: list[SourceFile] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def report(self, name: str, message: str) -> None:
        self.problems.append(Problem(storable(name)[:200], None, message))

    def add(self, name: str, size: int, open_file: Callable[[], IO[bytes]]) -> None:
        try:
            path = relative_name(name)
        except ReadError as error:
            self.report(name, str(error))
            return
        if not is_junk(path):
            self.files.append(SourceFile(path, size, open_file))


def open_source(
    path: Path, limits: Limits, stack: ExitStack, roots: Sequence[Path] | None = None, encoding: str = ""
) -> Source:
    """List the files of a file, folder or zip. `stack` closes a zip, and `encoding` is that of its names.

    With `roots`, a link that leads out of them is not followed.
    """
    source = Source(_decode_file_name(path.name))
    if path.is_dir():
        _walk(path, "", source, roots, ancestors=frozenset())
        return source
    if not path.is_file():
        raise MocoError(f"There is no file or folder {path}.")
    file_ = SourceFile(source.name, path.stat().st_size, lambda: path.open("rb"))
    return open_archive(file_, limits, stack, encoding) if is_archive(file_) else Source("", [file_])


def is_archive(file: SourceFile) -> bool:
    if file.path.lower().endswith((".xlsx", ".xlsm", ".ods")):
        return False
    with file.open() as stream:
        if stream.read(4) != b"PK\x03\x04":
            return file.path.lower().endswith(".zip")
        try:
            return "xl/workbook.xml" not in zipfile.ZipFile(stream).namelist()
        except (*READ_ERRORS, ValueError):
            return True  # open_archive says what is wrong with it


def open_archive(file: SourceFile, limits: Limits, stack: ExitStack, encoding: str = "") -> Source:
    """List the files of a zip. `encoding` is for names that are not Unicode."""
    source = Source(PurePosixPath(file.path).stem)
    try:
        archive = zipfile.ZipFile(stream := stack.enter_context(file.open()))
        # Many tools write names in UTF-8, or in a code page, without saying so.
        unstated = (member.orig_filename for member in archive.infolist() if not _stated_name(member))
        if names := "\n".join(unstated).encode("cp437"):
            encoding = detect_encoding(names, encoding or "cp437") or "cp437"
            archive = zipfile.ZipFile(stream, metadata_encoding=encoding)
            if not is_unicode(encoding):
                message = f"The names in the zip were {describe_decoding(names, encoding)}"
                source.problems.append(Problem(file.path, None, message))
    except (*READ_ERRORS, ValueError) as error:
        raise MocoError(f"{file.path} is not a complete zip archive: {error}.") from error
    members = archive.infolist()
    if len(members) > limits.archive_entries:
        raise MocoError(f"{file.path} has {len(members):,} entries; the limit is {limits.archive_entries:,}.")
    # zipfile never reads a member past its declared size, so the sum can be trusted.
    if (size := sum(member.file_size for member in members)) > limits.archive_bytes:
        raise MocoError(f"{file.path} unpacks to {over_limit(size, limits.archive_bytes)}")
    if any(member.flag_bits & _ENCRYPTED for member in members):
        raise MocoError(f"{file.path} has a password. Unpack it and import the folder.")
    unpacked = _Unpacked(archive, limits, stack)
    for member in members:
        name = _stated_name(member) or member.filename
        if member.external_attr >> 28 == 0o12:
            source.problems.append(Problem(storable(name), None, "A link in an archive is not followed."))
        elif name.lower().endswith(_READ_BY_SEEKING):
            source.add(name, member.file_size, partial(unpacked.open, member))
        elif not name.endswith(("/", "\\")):
            source.add(name, member.file_size, partial(archive.open, member))
    # Zipping a folder wraps everything in that folder's name.
    if all(file.path.startswith(f"{source.name}/") for file in source.files):
        source.files = [file._replace(path=file.path.split("/", 1)[1]) for file in source.files]
    source.files.sort(key=lambda file: file.path)
    return source


class _Unpacked:
    """Members of a zip, each unpacked once into a folder that `stack` deletes."""

    def __init__(self, archive: zipfile.ZipFile, limits: Limits, stack: ExitStack) -> None:
        self._archive = archive
        self._limits = limits
        self._stack = stack
        self._paths: dict[zipfile.ZipInfo, Path] = {}

    @cached_property
    def _folder(self) -> Path:
        return Path(self._stack.enter_context(tempfile.TemporaryDirectory(dir=self._limits.temporary_folder)))

    def open(self, member: zipfile.ZipInfo) -> IO[bytes]:
        if member not in self._paths:
            path = self._folder / str(len(self._paths))
            with self._archive.open(member) as packed, path.open("wb") as file:
                shutil.copyfileobj(packed, file)
            self._paths[member] = path
        return self._paths[member].open("rb")


def relative_name(name: str) -> str:
    parts = [part for part in storable(name).replace("\\", "/").split("/") if part not in ("", ".")]
    if not parts or ".." in parts or re.match(r"[/\\]|[A-Za-z]:[/\\]", name):
        raise ReadError(f"The path {excerpt(name)} leads outside its archive or folder, so it was left out.")
    if len(name) > MAX_NAME_LENGTH or any(len(part.encode()) > 255 for part in parts):
        raise ReadError("The name is too long for a file system, so the file was left out.")
    return "/".join(parts)


def is_junk(path: str) -> bool:
    """Return whether the path was left by an operating system, an editor or version control."""
    return any(part.startswith((".", "~$")) or part.lower() in _JUNK_NAMES for part in path.split("/"))


def over_limit(size: int, limit: int) -> str:
    return f"{_in_units(size)}; the limit is {_in_units(limit)}."


def _in_units(size: int) -> str:
    unit, name = next((pair for pair in [(10**9, "GB"), (10**6, "MB")] if size >= pair[0]), (1, "bytes"))
    return f"{round(size / unit, 2):,g} {name}"


def _walk(
    folder: Path, prefix: str, source: Source, roots: Sequence[Path] | None, ancestors: frozenset[Path]
) -> None:
    if (real := folder.resolve()) in ancestors:
        return
    try:
        children = sorted(os.listdir(folder))  # noqa: PTH208 - a Path for each of a million files is slow
    except OSError as error:
        source.problems.append(Problem(prefix or source.name, None, f"Cannot be read: {error.strerror}."))
        return
    opener = partial(_open_in, str(folder))
    for child in children:
        if is_junk(child):
            continue
        name = prefix + _decode_file_name(child)
        path = f"{folder}/{child}"
        try:
            if roots is not None and not is_within(Path(path), roots):
                raise PermissionError(0, "the link leads out of the folder")
            found = os.stat(path)  # noqa: PTH116
        except OSError as error:
            source.problems.append(Problem(name, None, f"Cannot be read: {error.strerror}."))
            continue
        if stat.S_ISDIR(found.st_mode):
            _walk(Path(path), f"{name}/", source, roots, ancestors | {real})
        elif stat.S_ISREG(found.st_mode):
            source.add(name, found.st_size, partial(opener, child))
        else:
            source.problems.append(Problem(name, None, "Not a plain file."))


def _open_in(folder: str, name: str) -> IO[bytes]:
    return Path(folder, name).open("rb")


def is_within(path: Path, roots: Sequence[Path]) -> bool:
    real = Path(os.path.realpath(path))
    return any(real.is_relative_to(root) for root in roots)


def _decode_file_name(name: str) -> str:
    """A name on disk that is not UTF-8 came from Windows."""
    try:
        return unicodedata.normalize("NFC", os.fsencode(name).decode())
    except UnicodeDecodeError:
        return os.fsencode(name).decode("cp1252", errors="replace")


def _stated_name(member: zipfile.ZipInfo) -> str:
    """Return the member's name, or "" if the zip does not say how it is encoded."""
    if member.flag_bits & _UTF8_NAMES or member.orig_filename.isascii():
        return member.filename
    extra = member.extra  # zipfile reads the Unicode name in it only from Python 3.12
    while len(extra) >= 4:
        end = 4 + int.from_bytes(extra[2:4], "little")
        if extra.startswith(_UNICODE_PATH):
            return extra[9:end].decode(errors="replace")
        extra = extra[end:]
    return ""
