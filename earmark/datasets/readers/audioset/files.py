"""AudioSet's files: the class index, the segment lists, and audio as downloaders name it."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from earmark.datasets.csv_cells import BadLayout, BadRow, Cells, parse_span
from earmark.datasets.csv_io import Columns, parse_table, read_table
from earmark.datasets.files import require_folder, walk_audio
from earmark.datasets.manifest import require_utf8
from earmark.datasets.name_lists import LABEL_HEADERS, read_names
from earmark.errors import InputError, did_you_mean
from earmark.progress import pluralise
from earmark.sources.sites.youtube import VIDEO_ID
from earmark.text_files import read_text
from earmark.workspace.label_keys import label_key

_IS_VIDEO_ID = re.compile(VIDEO_ID).fullmatch
_SEGMENTS = Columns(
    required=["YTID", "start_seconds", "end_seconds", "positive_labels"], positional=True
)
_OUT_OF_ORDER = (
    "the columns are out of order. Make the header name them as they stand or, with no header, "
    f"put them as {', '.join(_SEGMENTS.required)}"
)

# An id has 11 characters, so the length of a name tells a leading Y from an id's own.
_AUDIO_NAME = re.compile(rf"(Y?)({VIDEO_ID})(?:_(\d+(?:\.\d+)?)_(\d+(?:\.\d+)?))?\.\w+")
_AUDIO_NAME_EXAMPLES = "Y<id>.wav, <id>_30.000_40.000.flac, <id>_30000_40000.wav or <id>.m4a"


class AudioSetSegment(NamedTuple):
    video: str
    start_s: float
    end_s: float
    labels: tuple[str, ...]  # Only the kept classes, so there may be none.


class ClassIndex:
    """The classes of `class_labels_indices.csv`, and which of them the user keeps."""

    def __init__(self, index: Path, keep: Path | None) -> None:
        self._index = index
        self._names = dict(read_table(index, Columns(["mid", "display_name"]), _mid_and_name))
        headers = ["mid", "display_name", *LABEL_HEADERS]
        self.kept = set(
            read_names(keep, headers, self._resolve_name) if keep else self._names.values()
        )
        # Two million rows hold only some hundred thousand combinations.
        self.labels_in = cache(self._labels_in)

    def _labels_in(self, cell: str) -> tuple[str, ...]:
        mids = re.findall(r'[^\s,;"]+', cell)
        if not mids:
            raise BadRow("has no labels. Is it cut off?")
        for mid in mids:
            if mid in self._names:
                continue
            if "/" not in mid and mids[0] in self._names:
                raise BadLayout(
                    f'"{mid}" follows the labels, and is no class id. If it is in an extra '
                    "column, give that a title in the header, or delete it"
                )
            raise BadRow(f'"{mid}" is not a class id in {self._index}')
        if cell.count('"') % 2:
            raise BadRow(
                "its labels are cut off, or run on into a column with another title. "
                "Put them all under positive_labels"
            )
        return tuple(sorted({self._names[mid] for mid in mids} & self.kept))

    def _resolve_name(self, typed: str) -> str:
        if typed in self._names:
            return self._names[typed]
        names, key = self._names.values(), label_key(typed)
        for name in names:
            if label_key(name) == key:
                return name
        # "Male speech" is nearer in letters to "Male singing" than to "Male speech, man speaking".
        longer = [name for name in names if key in map(label_key, name.split(","))]
        hint = (
            f' Did you mean "{longer[0]}"?'
            if longer
            else did_you_mean(typed.capitalize(), names) or did_you_mean(typed, self._names)
        )
        raise BadRow(f'no class "{typed}".{hint or f" They are listed in {self._index}"}')


def read_segments(path: Path, classes: ClassIndex, notes: list[str]) -> Iterator[AudioSetSegment]:
    """The segments that carry a kept class. Every row is checked, kept or not."""
    times = cache(_parse_times)

    def parse(cells: Cells) -> AudioSetSegment:
        if not _IS_VIDEO_ID(cells["YTID"]):
            if any(map(_IS_VIDEO_ID, re.split(r"[\s,;]+", " ".join(cells.values())))):
                raise BadLayout(_OUT_OF_ORDER)
            raise BadRow(f'"{cells["YTID"]}" is not a YouTube id, which has 11 characters')
        start_s, end_s = times(cells["start_seconds"], cells["end_seconds"])
        return AudioSetSegment(
            cells["YTID"], start_s, end_s, classes.labels_in(cells["positive_labels"])
        )

    rows, text = 0, read_text(path)
    for segment in parse_table(text, path, _SEGMENTS, parse):
        rows += 1
        if segment.labels:
            yield segment
    stated = re.search(r"num_segs=(\d+)", text[:500])
    # Only a note, because people shorten these lists on purpose and keep the header.
    if stated and int(stated[1]) != rows:
        notes.append(
            f"{path} has {pluralise(rows, 'row[s]')}, and its header says {int(stated[1])}. "
            "If it was not edited on purpose, download it again."
        )


def _parse_times(start: str, end: str) -> tuple[float, float]:
    if re.search(r"/\w/\w", f"{start} {end}"):  # A class id.
        raise BadLayout(_OUT_OF_ORDER)
    cells = {"start_seconds": start, "end_seconds": end}
    # Google writes three decimals, so "30,000" is what a decimal comma makes of 30 seconds.
    start_s, end_s = parse_span(
        {name: cell.replace(",", ".") for name, cell in cells.items()}, *cells
    )
    if not start or end_s is None:
        raise BadRow("needs both start_seconds and end_seconds")
    return start_s, end_s


def _mid_and_name(cells: Cells) -> tuple[str, str]:
    if not (cells["mid"] and cells["display_name"]):
        raise BadRow("needs both mid and display_name")
    return cells["mid"], cells["display_name"]


class _AudioFile(NamedTuple):
    folder: str
    name: str
    times: tuple[float, float] | None
    is_cut: bool | None  # None when only its length can tell.

    def covers(self, start_s: float, end_s: float | None) -> bool:
        """Names give seconds or milliseconds. One without times may hold any span."""
        return self.times is None or any(
            (round(self.times[0] / per_s, 3), round(self.times[1] / per_s, 3)) == (start_s, end_s)
            for per_s in (1, 1000)
        )


class AudioFolder:
    """A folder of AudioSet audio that the user has already downloaded, indexed by video id."""

    def __init__(self, root: Path) -> None:
        require_folder(root)
        self._root, self._count = root, 0
        self._by_video: dict[str, list[_AudioFile]] = defaultdict(list)
        for folder, name in walk_audio(root):
            self._count += 1
            if named := _AUDIO_NAME.fullmatch(name):
                y, video, start, end = named.groups()
                times = (float(start), float(end)) if start else None
                self._by_video[video].append(
                    _AudioFile(folder, name, times, bool(y or times) or None)
                )

    def has(self, video: str, start_s: float, end_s: float) -> bool:
        return any(file.covers(start_s, end_s) for file in self._by_video.get(video, ()))

    def path_columns(
        self, clips: Sequence[AudioSetSegment], notes: list[str]
    ) -> dict[str, list[object]]:
        """Match the clips to files, as the columns `path` and `is_cut`. Appends to `notes`."""
        clips_of_video = Counter(clip.video for clip in clips)
        files = [self._file_of(clip, clips_of_video[clip.video] == 1) for clip in clips]
        found = len(files) - files.count(None)
        if not found:
            raise InputError(
                f"No audio file in {self._root}, which has {self._count}, belongs to a listed "
                f"clip. They should be named {_AUDIO_NAME_EXAMPLES}, with the listed times."
            )
        rest = " `earmark fetch` downloads the others." if found < len(clips) else ""
        listed = pluralise(len(clips), "clip[s]")
        notes.append(f"{self._root} has audio for {found} of {listed}.{rest}")
        if unused := self._count - found:
            note = "of its files [is|are] not used: other clips, names or times."
            notes.append(pluralise(unused, note))
        if unsure := sum(file.is_cut is None for file in files if file):
            note = (
                "file[s] [is|are] named by id alone, so [its length decides|their lengths decide]: "
                "one no longer than its clip was already cut, and one that reaches the clip's end "
                "is the whole video. Any other is unusable."
            )
            notes.append(pluralise(unsure, note))
        real = cache(lambda folder: os.path.realpath(folder).rstrip("/"))
        return {
            "path": [file and require_utf8(f"{real(file.folder)}/{file.name}") for file in files],
            "is_cut": [file.is_cut if file else False for file in files],
        }

    def _file_of(self, clip: AudioSetSegment, is_only_clip: bool) -> _AudioFile | None:
        """A name without times cannot say which of a video's several clips it holds."""
        files = [
            file
            for file in self._by_video.get(clip.video, ())
            if file.covers(clip.start_s, clip.end_s) and (file.times or is_only_clip)
        ]
        return min(files, key=lambda file: (not file.times, not file.is_cut), default=None)
