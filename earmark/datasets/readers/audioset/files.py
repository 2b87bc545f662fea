"""AudioSet's audio as its many downloaders name it."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from earmark.datasets.files import require_folder, walk_audio
from earmark.datasets.readers.audioset.lists import Segment
from earmark.datasets.readers.listing import storable
from earmark.errors import InputError
from earmark.progress import counted
from earmark.sources.sites.youtube import VIDEO_ID

# An id has 11 characters, so the length of a name tells a leading Y from an id's own.
_NAME = re.compile(rf"(Y?)({VIDEO_ID})(?:_(\d+(?:\.\d+)?)_(\d+(?:\.\d+)?))?\.\w+")
_NAMES = "Y<id>.wav, <id>_30.000_40.000.flac, <id>_30000_40000.wav or <id>.m4a"


class _File(NamedTuple):
    folder: str
    name: str
    times: tuple[float, float] | None
    is_cut: bool | None  # None when only its length can tell.

    def holds(self, start_s: float, end_s: float | None) -> bool:
        """Names give seconds or milliseconds. One without times may hold any span."""
        return self.times is None or any(
            (round(self.times[0] / per_s, 3), round(self.times[1] / per_s, 3)) == (start_s, end_s)
            for per_s in (1, 1000)
        )


class AudioFolder:
    def __init__(self, root: Path) -> None:
        require_folder(root)
        self._root, self._count = root, 0
        self._by_video: dict[str, list[_File]] = defaultdict(list)
        for folder, name in walk_audio(root):
            self._count += 1
            if named := _NAME.fullmatch(name):
                y, video, start, end = named.groups()
                times = (float(start), float(end)) if start else None
                self._by_video[video].append(_File(folder, name, times, bool(y or times) or None))

    def has(self, video: str, start_s: float, end_s: float) -> bool:
        return any(file.holds(start_s, end_s) for file in self._by_video.get(video, ()))

    def adopt(self, clips: Sequence[Segment], notes: list[str]) -> dict[str, list[object]]:
        """The clips' columns `path` and `is_cut`."""
        clips_of_video = Counter(clip.video for clip in clips)
        files = [self._file_of(clip, clips_of_video[clip.video] == 1) for clip in clips]
        found = len(files) - files.count(None)
        if not found:
            raise InputError(
                f"No audio file in {self._root}, which has {self._count}, belongs to a listed "
                f"clip. They should be named {_NAMES}, with the listed times."
            )
        rest = " `earmark fetch` downloads the others." if found < len(clips) else ""
        listed = counted(len(clips), "clip[s]")
        notes.append(f"{self._root} has audio for {found} of {listed}.{rest}")
        if unused := self._count - found:
            note = "of its files [is|are] not used: other clips, names or times."
            notes.append(counted(unused, note))
        if unsure := sum(file.is_cut is None for file in files if file):
            note = (
                "file[s] [is|are] named by id alone, so [its length decides|their lengths decide]: "
                "one no longer than its clip was already cut, and one that reaches the clip's end "
                "is the whole video. Any other is unusable."
            )
            notes.append(counted(unsure, note))
        real = cache(lambda folder: os.path.realpath(folder).rstrip("/"))
        return {
            "path": [file and storable(f"{real(file.folder)}/{file.name}") for file in files],
            "is_cut": [file.is_cut if file else False for file in files],
        }

    def _file_of(self, clip: Segment, is_only_clip: bool) -> _File | None:
        """A name without times cannot say which of a video's several clips it holds."""
        files = [
            file
            for file in self._by_video.get(clip.video, ())
            if file.holds(clip.start_s, clip.end_s) and (file.times or is_only_clip)
        ]
        return min(files, key=lambda file: (not file.times, not file.is_cut), default=None)
