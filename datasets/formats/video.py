"""Takes still frames from a recorded clip. Only the picture is read, never sound or data tracks."""

import io
import itertools
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from datasets.formats.records import Limits, ReadError, SourceFile
from datasets.formats.video_pictures import check_shape, shown_picture

if TYPE_CHECKING:
    from av import VideoFrame

DEFAULT_INTERVAL = 2.0
WINDOW_SECONDS = 0.5  # at the start of each interval, in which the sharpest frame is taken
# A frame repeats the last one if nearly all cells of a coarse grid differ by less than this of 255.
REPEAT_LEVELS = 10
REPEAT_PERCENTILE = 99.8
REPEAT_GRID = (64, 48)
_SHARPNESS_WIDTH = 640
_JPEG_QUALITY = 95
_HEAD_BYTES = 2048


class Frame(NamedTuple):
    seconds: float
    jpeg: bytes


def frame_name(clip: str, seconds: float) -> str:
    """Return a frame's path, such as flight.mp4/flight_00012.480s.jpg."""
    return f"{clip}/{PurePosixPath(clip).stem[:60]}_{seconds:09.3f}s.jpg"


class Clip:
    """One video file. After `frames` has run, `repeats` and `damage` say what was left out."""

    def __init__(self, file: SourceFile, limits: Limits, progress: Callable[[float, float], None]) -> None:
        self.file = file
        self._limits = limits
        self._progress = progress
        self.repeats = 0
        self.damage = ""

    def frames(self, every: float) -> Iterator[Frame]:
        """Yield the sharpest frame near each multiple of `every` seconds, unless it repeats the last."""
        last = None
        for _, interval in itertools.groupby(self._decoded(), lambda pair: int(pair[0] / every + 1e-6)):
            near = _first_seconds(interval, min(WINDOW_SECONDS, every / 2))
            seconds, frame = _sharpest(near)
            grid = _grey(frame, *REPEAT_GRID)
            if last is not None and np.percentile(np.abs(grid - last), REPEAT_PERCENTILE) < REPEAT_LEVELS:
                self.repeats += 1
                continue
            last = grid
            check_shape(frame.width, frame.height, self._pixel_aspect, self._limits.image_pixels)
            shown_picture(frame, self._pixel_aspect).save(jpeg := io.BytesIO(), "JPEG", quality=_JPEG_QUALITY)
            yield Frame(seconds, jpeg.getvalue())

    def _decoded(self) -> Iterator[tuple[float, "VideoFrame"]]:
        """Yield each sound frame with its time from the first, in the order of showing."""
        import av

        with self.file.open() as stream:
            kind = _container_format(stream.read(_HEAD_BYTES))
            stream.seek(0)
            try:
                container = av.open(stream, "r", format=kind, metadata_errors="replace")
            except av.FFmpegError as error:
                raise ReadError(
                    f"The clip cannot be opened, and may be cut short: {error.strerror}."
                ) from error
            with container:
                video = container.streams.best("video")
                if not isinstance(video, av.VideoStream) or video.codec_context is None:
                    raise ReadError("The file has no video that can be decoded, and may be cut short.")
                video.codec_context.options = {"max_pixels": str(self._limits.image_pixels)}
                self._pixel_aspect = float(video.sample_aspect_ratio or 1)
                yield from self._timed(container, video)

    def _timed(self, container: Any, video: Any) -> Iterator[tuple[float, "VideoFrame"]]:
        import av

        # A Matroska file states only the length of the whole, which its sound may stretch a little.
        length = float(
            video.duration * video.time_base if video.duration else (container.duration or 0) / 1e6
        )
        step = 1 / float(video.guessed_rate or 25)
        start = None
        seconds = -1.0
        end = 0.0
        packets = container.demux(video)
        while True:
            try:
                if (packet := next(packets, None)) is None:
                    break
                frames = packet.decode()
            except av.FFmpegError:
                frames = [None]
            for frame in frames:
                if frame is None or frame.is_corrupt:
                    self.damage = self.damage or f"Some frames after {max(seconds, 0):.1f} s are damaged."
                    continue
                stated = frame.time if frame.pts is not None else None
                start = (stated or 0.0) if start is None else start
                # AVI stores no time of showing, so its frames are counted.
                if stated is None or container.format.name == "avi":
                    seconds = 0.0 if seconds < 0 else seconds + step
                else:
                    if stated - start < seconds - 1:  # Joined transport streams start their clock again.
                        start = stated - seconds - step
                    seconds = max(stated - start, seconds)
                end = seconds + float((frame.duration or 0) * video.time_base)
                self._progress(seconds, length)
                yield seconds, frame
        if start is None:
            raise ReadError("No frame of the clip can be decoded.")
        if container.format.name == "avi":
            length = max(length, video.frames * step)
        if end < length - max(1.0, 2 * step):
            self.damage = f"The clip's pictures end at {end:.1f} s of {length:.1f} s."


def _first_seconds(
    frames: Iterator[tuple[float, "VideoFrame"]], length: float
) -> Iterator[tuple[float, "VideoFrame"]]:
    first = next(frames)
    return itertools.chain([first], itertools.takewhile(lambda pair: pair[0] < first[0] + length, frames))


def _sharpest(frames: Iterator[tuple[float, "VideoFrame"]]) -> tuple[float, "VideoFrame"]:
    """Return the sharpest frame, or the first of those that differ only by the codec's rounding."""
    best = next(frames)
    to_beat = _sharpness(best[1])
    for seconds, frame in frames:
        if (sharpness := _sharpness(frame)) > to_beat * 1.0001:
            best = seconds, frame
            to_beat = sharpness
    return best


def _container_format(head: bytes) -> str:
    """Naming the format keeps FFmpeg from taking a file for a playlist, and following its addresses."""
    if head.startswith(b"\x1a\x45\xdf\xa3"):
        return "matroska"
    if head[:4] == b"RIFF" and head[8:12] == b"AVI ":
        return "avi"
    if head[4:8] in (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip"):
        return "mov"
    if head.startswith((b"\0\0\1\xba", b"\0\0\1\xb3")):
        return "mpeg" if head[3] == 0xBA else "mpegvideo"
    # Each packet of a transport stream starts with G. Camcorders put four bytes of time before each.
    if any(head[start::size].startswith(b"GGGG") for size in (188, 192, 204) for start in range(size)):
        return "mpegts"
    raise ReadError("The file is not an MP4, MOV, MKV, AVI, MTS, TS or MPG clip.")


def _grey(frame: "VideoFrame", width: int, height: int) -> np.ndarray:
    return frame.to_ndarray(width=width, height=height, format="gray", interpolation="AREA").astype(
        np.float32
    )


def _sharpness(frame: "VideoFrame") -> float:
    """Return the variance of the Laplacian of a small copy."""
    width = max(8, min(frame.width, _SHARPNESS_WIDTH))
    grey = _grey(frame, width, min(max(8, frame.height * width // frame.width), 4 * _SHARPNESS_WIDTH))
    around = grey[:-2, 1:-1] + grey[2:, 1:-1] + grey[1:-1, :-2] + grey[1:-1, 2:]
    return float((around - 4 * grey[1:-1, 1:-1]).var())
