"""AudioSet's audio as its many downloaders name it."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from earmark.datasets.files import require_folder, walk_audio
from earmark.datasets.readers.audioset_lists import VIDEO_ID
from earmark.datasets.readers.listing import absolute
from earmark.errors import InputError
from earmark.workspace.rows.datasets import Clip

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

    def adopt(self, clips: Sequence[Clip], notes: list[str]) -> list[Clip]:
        """The clips, each with its file if it has one."""
        clips_of_video = Counter(clip.item_id for clip in clips)
        adopted = [self._with_file(clip, clips_of_video[clip.item_id] == 1) for clip in clips]
        found = sum(clip.path is not None for clip in adopted)
        if not found:
            raise InputError(
                f"None of the {self._count} audio files in {self._root} belongs to a listed clip. "
                f"They should be named {_NAMES}, with the listed times."
            )
        rest = " `earmark fetch` downloads the others." if found < len(clips) else ""
        notes.append(f"{self._root} has audio for {found} of the {len(clips)} clips.{rest}")
        if unused := self._count - found:
            notes.append(f"{unused} of its files are not used: other clips, names or times.")
        if unsure := sum(clip.is_cut is None for clip in adopted):
            notes.append(
                f"{unsure} files are named by id alone, so their lengths decide: one no longer "
                "than its clip was already cut, and one that reaches the clip's end is the whole "
                "video. Any other is unusable."
            )
        return adopted

    def _with_file(self, clip: Clip, is_only_clip: bool) -> Clip:
        """A name without times cannot say which of a video's several clips it holds."""
        files = [
            file
            for file in self._by_video.get(clip.item_id, ())
            if file.holds(clip.start_s, clip.end_s) and (file.times or is_only_clip)
        ]
        if not files:
            return clip
        surest = min(files, key=lambda file: (not file.times, not file.is_cut))
        return replace(clip, path=absolute(Path(surest.folder, surest.name)), is_cut=surest.is_cut)
