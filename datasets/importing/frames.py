"""Turns the clips in a source into frames, which are then imported like any images."""

import base64
import io
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from typing import IO, Any

from django.conf import settings

from datasets.formats.records import Entry, Limits, Problem, ReadError, SourceFile
from datasets.formats.scanner import AnnotationFile
from datasets.formats.sources import READ_ERRORS, Source, over_limit
from datasets.formats.values import metadata_json
from datasets.formats.video import VIDEO_SUFFIXES, Clip, frame_name
from datasets.models import Attribute
from moco_common.images import rendition
from worker.context import JobContext

THUMBNAILS = 24


@dataclass
class Frames:
    """The frames of some clips, with entries that give each its clip and time, and a summary of each clip."""

    files: list[SourceFile] = field(default_factory=list)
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
        problems, first = list(source.problems), len(self.files)
        for file in clips:

            def progress(seconds: float, length: float, path: str = file.path) -> None:
                job.progress(int(min(seconds, length)), int(length), f"Taking frames from {path}"[:100])

            clip = Clip(file, limits, progress)
            try:
                self._take(clip, every, limits, spool)
            except (ReadError, *READ_ERRORS) as error:
                problems.append(Problem(file.path, None, str(error)))
            if clip.damage:
                problems.append(Problem(file.path, None, f"{clip.damage} The readable frames were taken."))
        others = [file for file in source.files if not file.path.lower().endswith(VIDEO_SUFFIXES)]
        return replace(source, files=[*others, *self.files[first:]], problems=problems)

    def _take(self, clip: Clip, every: float, limits: Limits, spool: IO[bytes]) -> None:
        path, first = clip.file.path, len(self.files)
        for seconds, jpeg in clip.frames(every):
            if (start := spool.tell()) > limits.archive_bytes:
                raise ReadError(f"The frames so far take {over_limit(start, limits.archive_bytes)}")
            spool.write(jpeg)
            name = frame_name(path, seconds)
            self.files.append(SourceFile(name, len(jpeg), partial(_read_part, spool, start, len(jpeg))))
            fields = {Attribute.CLIP: path, Attribute.CLIP_SECONDS: f"{seconds:.3f}"}
            self.entries.entries.append(Entry(name, metadata=metadata_json(fields)))
        notes = [f"A frame every {every:g} s.", f"Near repeats left out: {clip.repeats:,}."]
        counts = {"files": 1, "images": len(self.files) - first, "captions": 0, "labels": 0, "suggestions": 0}
        self.recognised.append({"file": path, "format": "Video", "notes": notes, **counts})

    def thumbnails(self) -> list[dict[str, str]]:
        """Return some evenly spread frames for the preview, each a name and a small JPEG in base64."""
        return [
            {
                "name": file.path,
                "jpeg": base64.b64encode(rendition(file.open().read(), max_side=240)).decode(),
            }
            for file in self.files[:: len(self.files) // THUMBNAILS + 1]
        ]


def _read_part(spool: IO[bytes], start: int, size: int) -> IO[bytes]:
    spool.seek(start)
    part = spool.read(size)
    spool.seek(0, io.SEEK_END)
    return io.BytesIO(part)
