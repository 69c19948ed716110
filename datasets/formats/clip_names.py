"""Matches the names in annotation files to clips, which exist only as the folders of their frames."""

from collections import defaultdict
from collections.abc import Iterable

from datasets.formats.matching import Match, NameIndex
from datasets.formats.namesakes import KnownFile, Namesakes
from datasets.formats.records import Entry
from datasets.formats.values import has_video_suffix, without_suffix


def clip_of(path: str) -> str:
    """Return the clip that an image's path makes it a frame of, or ""."""
    folder = path.rpartition("/")[0]
    return folder if has_video_suffix(folder) else ""


class ClipIndex:
    def __init__(self, images: Iterable[KnownFile]) -> None:
        self.frames: dict[str, list[str]] = defaultdict(list)
        clips = {}
        for image in images:
            if clip := clip_of(image.name):
                self.frames[clip].append(image.name)
                clips[clip] = image._replace(name=clip, sha256=clip)
        self._by_spelling: dict[str, list[str]] = defaultdict(list)
        for clip in clips:
            self._by_spelling[clip].append(clip)
            self._by_spelling[without_suffix(clip)].append(clip)
        self._index = NameIndex(self._by_spelling)
        self._namesakes = Namesakes(clips.values())

    def match(self, entry: Entry, file: str) -> tuple[str, ...]:
        """Return the clips that an entry of this file could be about."""
        [match] = self._index.match_all([entry], file)
        if match.is_loose:
            return ()
        clips = tuple(clip for spelling in match.paths for clip in self._by_spelling[spelling])
        if len(clips) != 1:
            return clips
        written = entry.name or entry.id
        whole_name = written if has_video_suffix(written) else f"{written}.{clips[0].rpartition('.')[2]}"
        return self._namesakes.widen(Entry(whole_name), Match(clips)).paths
