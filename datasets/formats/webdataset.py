"""WebDataset: tar files in which each image has its caption, its JSON or its class beside it."""

import io
import tarfile
from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath
from typing import IO

from datasets.formats.records import Box, Entry, Head, Limits, ReadContext, ReadError, SourceFile
from datasets.formats.sources import Source, over_limit
from datasets.formats.text import numbered_lines
from datasets.formats.values import as_text


def is_shard(head: bytes) -> bool:
    return head[257:262] == b"ustar"


def open_shard(file: SourceFile, limits: Limits) -> Source:
    """List the files of an uncompressed tar. One that is cut short gives its whole files, and a problem."""
    source = Source(PurePosixPath(file.path).stem)
    try:
        with file.open() as stream, tarfile.open(fileobj=stream, mode="r:") as archive:
            for count, member in enumerate(archive):
                if count >= limits.archive_entries:
                    raise ReadError(f"The tar has more than the limit of {limits.archive_entries:,} entries.")
                if member.offset_data + member.size > file.size:
                    raise tarfile.ReadError(f"it ends within {member.name}")
                if member.size > limits.annotation_bytes:
                    source.report(
                        member.name, f"The file has {over_limit(member.size, limits.annotation_bytes)}"
                    )
                elif member.isreg() and not member.issparse():
                    source.add(
                        member.name, member.size, partial(_open, file, member.offset_data, member.size)
                    )
                elif not member.isdir():
                    source.report(member.name, "A link in an archive is not followed.")
    except tarfile.TarError as error:
        source.report(file.path, f"The tar is damaged, so its later files are missing: {error}.")
    return source


def _open(shard: SourceFile, offset: int, size: int) -> IO[bytes]:
    with shard.open() as stream:
        stream.seek(offset)
        return io.BytesIO(stream.read(size))


def matches_class(head: Head) -> bool:
    return head.path.endswith(".cls") and len(head.lines) == 1


def read_class(context: ReadContext) -> Iterator[Entry]:
    labels = tuple(Box(as_text(line)) for _, line in numbered_lines(context))
    yield Entry(PurePosixPath(context.file.path).stem, 1, labels=labels)
