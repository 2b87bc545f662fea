"""AudioSet's classes, and its lists of labelled segments."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from earmark.datasets.labels import label_key
from earmark.datasets.lists import (
    LABEL_HEADERS,
    BadLayout,
    BadRow,
    Cells,
    Columns,
    read_names,
    read_table,
    read_text,
    rows_in,
    span,
)
from earmark.errors import did_you_mean
from earmark.progress import counted
from earmark.sources.sites.youtube import VIDEO_ID

_IS_VIDEO_ID = re.compile(VIDEO_ID).fullmatch
_SEGMENTS = Columns(
    required=["YTID", "start_seconds", "end_seconds", "positive_labels"], in_this_order=True
)
_OUT_OF_ORDER = (
    "the columns are out of order. Make the header name them as they stand or, with no header, "
    f"put them as {', '.join(_SEGMENTS.required)}"
)


class Segment(NamedTuple):
    video: str
    start_s: float
    end_s: float
    labels: tuple[str, ...]  # Only the kept classes, so there may be none.


class Classes:
    """The classes of `class_labels_indices.csv`, and which of them the user keeps."""

    def __init__(self, index: Path, keep: Path | None) -> None:
        self._index = index
        self._names = dict(read_table(index, Columns(["mid", "display_name"]), _mid_and_name))
        headers = ["mid", "display_name", *LABEL_HEADERS]
        self.kept = set(read_names(keep, headers, self._named) if keep else self._names.values())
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

    def _named(self, typed: str) -> str:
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


def segments(path: Path, classes: Classes, notes: list[str]) -> Iterator[Segment]:
    """The segments that carry a kept class. Every row is checked, kept or not."""
    times = cache(_times)

    def parse(cells: Cells) -> Segment:
        if not _IS_VIDEO_ID(cells["YTID"]):
            if any(map(_IS_VIDEO_ID, re.split(r"[\s,;]+", " ".join(cells.values())))):
                raise BadLayout(_OUT_OF_ORDER)
            raise BadRow(f'"{cells["YTID"]}" is not a YouTube id, which has 11 characters')
        start_s, end_s = times(cells["start_seconds"], cells["end_seconds"])
        return Segment(cells["YTID"], start_s, end_s, classes.labels_in(cells["positive_labels"]))

    rows, text = 0, read_text(path)
    for segment in rows_in(text, path, _SEGMENTS, parse):
        rows += 1
        if segment.labels:
            yield segment
    stated = re.search(r"num_segs=(\d+)", text[:500])
    # No refusal, because people shorten these lists on purpose and keep the header.
    if stated and int(stated[1]) != rows:
        notes.append(
            f"{path} has {counted(rows, 'row[s]')}, and its header says {int(stated[1])}. "
            "If it was not edited on purpose, download it again."
        )


def _times(start: str, end: str) -> tuple[float, float]:
    if re.search(r"/\w/\w", f"{start} {end}"):  # A class id.
        raise BadLayout(_OUT_OF_ORDER)
    cells = {"start_seconds": start, "end_seconds": end}
    # Google writes three decimals, so "30,000" is what a decimal comma makes of 30 seconds.
    start_s, end_s = span({name: cell.replace(",", ".") for name, cell in cells.items()}, *cells)
    if not start or end_s is None:
        raise BadRow("needs both start_seconds and end_seconds")
    return start_s, end_s


def _mid_and_name(cells: Cells) -> tuple[str, str]:
    if not (cells["mid"] and cells["display_name"]):
        raise BadRow("needs both mid and display_name")
    return cells["mid"], cells["display_name"]
