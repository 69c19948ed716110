"""Turns the clips in a source into frames, which are then imported like any images."""

import base64
import hashlib
import io
import json
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import IO, Any

from django.conf import settings

from datasets.formats.records import Entry, Limits, Problem, ReadError, SourceFile
from datasets.formats.scanner import AnnotationFile
from datasets.formats.sources import READ_ERRORS, Source, over_limit
from datasets.formats.values import VIDEO_SUFFIXES
from datasets.formats.video import Clip, frame_name
from datasets.models import Attribute
from moco_common.images import rendition
from worker.context import JobContext

THUMBNAILS = 24
CLIP_HASH = "clip_sha256"  # in a frame's metadata, since the clip itself is not kept


@dataclass
class Frames:
    """The frames of some clips, with entries that give each its clip and time, and a summary of each clip."""

    slug: str = ""  # of the dataset, whose clips' names are taken
    files: list[SourceFile] = field(default_factory=list)
    new_names: dict[str, str] = field(default_factory=dict)  # by path, for the frames of a renamed clip
    entries: AnnotationFile = field(default_factory=lambda: AnnotationFile("", [], per_image=True))
    recognised: list[dict[str, Any]] = field(default_factory=list)

    def replace_clips(
        self, source: Source, every: float, limits: Limits, stack: ExitStack, job: JobContext
    ) -> Source:
        """Return the source with frames in place of its clips. They wait in a file that `stack` closes."""
        clips = [file for file in source.files if file.path.lower().endswith(VIDEO_SUFFIXES)]
        if not clips:
            return source
        spool = stack.enter_context(tempfile.TemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR))  # noqa: SIM115
        problems = list(source.problems)
        first = len(self.files)
        names = _ClipNames(self.slug)
        for file in clips:

            def progress(seconds: float, length: float, path: str = file.path) -> None:
                job.progress(int(min(seconds, length)), int(length), f"Taking frames from {path}"[:100])

            clip = Clip(file, limits, progress)
            taken: dict[float, str] = {}
            try:
                digest = _digest(file)
                self._take(clip, every, limits, spool, taken)
            except (ReadError, *READ_ERRORS) as error:
                problems.append(Problem(file.path, None, str(error)))
            if taken:
                name = names.take(file.path, source.name, digest, taken.values())
                self._describe(file.path, name, digest, list(taken))
                if name != file.path:
                    message = f"A different clip is already called {file.path}, so this one is {name}."
                    problems.append(Problem(file.path, None, message))
            if clip.damage:
                problems.append(Problem(file.path, None, f"{clip.damage} The readable frames were taken."))
        others = [file for file in source.files if not file.path.lower().endswith(VIDEO_SUFFIXES)]
        return replace(source, files=[*others, *self.files[first:]], problems=problems)

    def _take(
        self, clip: Clip, every: float, limits: Limits, spool: IO[bytes], taken: dict[float, str]
    ) -> None:
        """Spool the clip's frames, and add the time and hash of each to `taken`, which outlasts an error."""
        path = clip.file.path
        for seconds, jpeg in clip.frames(every):
            if (start := spool.tell()) > limits.archive_bytes:
                raise ReadError(f"The frames so far take {over_limit(start, limits.archive_bytes)}")
            spool.write(jpeg)
            name = frame_name(path, seconds)
            self.files.append(SourceFile(name, len(jpeg), partial(_read_part, spool, start, len(jpeg))))
            taken[seconds] = hashlib.sha256(jpeg).hexdigest()
        notes = [f"A frame every {every:g} s.", f"Near repeats left out: {clip.repeats:,}."]
        counts = {"files": 1, "images": len(taken), "captions": 0, "labels": 0, "suggestions": 0}
        self.recognised.append({"file": path, "format": "Video", "notes": notes, **counts})

    def _describe(self, path: str, name: str, digest: str, times: list[float]) -> None:
        """Give each frame of the clip at `path` the clip's name in the dataset, and its own time."""
        for seconds in times:
            frame = frame_name(path, seconds)
            attributes = [(Attribute.CLIP, name), (Attribute.CLIP_SECONDS, f"{seconds:.3f}")]
            metadata = json.dumps({CLIP_HASH: digest, "attributes": attributes})
            self.entries.entries.append(Entry(frame, metadata=metadata))
            if name != path:
                self.new_names[frame] = frame_name(name, seconds)

    def thumbnails(self) -> list[dict[str, str]]:
        """Return some evenly spread frames for the preview, each a name and a small JPEG in base64."""
        return [
            {
                "name": file.path,
                "jpeg": base64.b64encode(rendition(file.open().read(), max_side=240)).decode(),
            }
            for file in self.files[:: len(self.files) // THUMBNAILS + 1]
        ]


class _ClipNames:
    """The names of a dataset's clips. One with no stored hash is known by the hashes of its frames."""

    def __init__(self, slug: str) -> None:
        self._hashes: dict[str, set[str]] = defaultdict(set)
        frames = Attribute.objects.filter(image__dataset__slug=slug, name=Attribute.CLIP)
        for name, sha256, metadata in frames.values_list(
            "value", "image__sha256", "image__metadata"
        ).iterator():
            self._hashes[name].add(metadata.get(CLIP_HASH, sha256))

    def take(self, path: str, outer_folder: str, digest: str, frame_hashes: Iterable[str]) -> str:
        """Return the name that the dataset has for this clip, or else a free one."""
        own = {digest, *frame_hashes}
        if path not in self._hashes or own & self._hashes[path]:
            name = path
        else:
            renamed = [
                name for name, hashes in self._hashes.items() if name.endswith(f"/{path}") and own & hashes
            ]
            in_folders = [f"{folder}/{path}" for folder in (outer_folder, digest[:8], digest) if folder]
            name = next(chain(renamed, (name for name in in_folders if name not in self._hashes)))
        self._hashes[name].add(digest)
        return name


def _digest(file: SourceFile) -> str:
    digest = hashlib.sha256()
    with file.open() as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def _read_part(spool: IO[bytes], start: int, size: int) -> IO[bytes]:
    spool.seek(start)
    part = spool.read(size)
    spool.seek(0, io.SEEK_END)
    return io.BytesIO(part)
