"""Labelled spans from a table, a DCASE list, an Audacity track, a Raven table or a folder of them.

`import csv` makes clips of them, and `events` known event times.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import TypeVar

from earmark.datasets import track_index
from earmark.datasets.annotation_columns import NAMES, find_header, refuse_unread_times
from earmark.datasets.annotation_sources import Sources
from earmark.datasets.lists import (
    BadLayout,
    BadRow,
    Cells,
    Columns,
    Header,
    plain,
    raw_rows,
    read_text,
    rows_under,
    seconds,
    span,
    unguarded,
    whole_number,
)
from earmark.datasets.lists.label_cells import LabelCells
from earmark.datasets.readers.listing import span_id
from earmark.errors import InputError
from earmark.workspace import Workspace
from earmark.workspace.rows.datasets import Clip

Parsed = TypeVar("Parsed")

_FREQUENCIES = re.compile(r"(?m)^\\\t.*")  # Audacity's second line for a spectral selection.


@dataclass(frozen=True)
class _List:
    path: Path
    text: str
    header: Header
    titles: list[str]

    @classmethod
    def at(cls, path: Path, is_track: bool) -> "_List":
        text = read_text(path)
        if is_track and not text.strip():
            return cls(path, "", Header(0, "\t", []), [])
        header, titles = find_header(path, text)
        return cls(path, text if titles else _FREQUENCIES.sub("", text), header, titles)

    def rows(self) -> Iterator[list[str]]:
        return raw_rows(self.text, self.header)

    def column(self, name: str) -> set[str]:
        if name not in self.header.names:
            return set()
        at = self.header.names.index(name)
        return {unguarded(row[at]) for row in self.rows() if at < len(row)}

    @cached_property
    def source_title(self) -> str:
        names = self.header.names
        return (
            plain(self.titles[names.index("source")]) if self.titles and "source" in names else ""
        )


def read_annotations(
    path: Path, workspace: Workspace | None, parse: Callable[[Clip, Cells], Parsed]
) -> list[Parsed]:
    """Parse each row, given as a clip with its span and labels, and as its cells."""
    if is_folder := path.is_dir():
        files = sorted(f for f in path.glob("[!.]*.txt") if not f.name.endswith(track_index.NEW))
        if not files:
            raise InputError(f"{path} has no label tracks (*.txt). For audio, use `import folder`.")
    lists = [
        _List.at(file, is_track=is_folder or file.name.endswith(".labels.txt"))
        for file in (files if is_folder else [path])
    ]

    def column(name: str) -> set[str]:
        return set().union(*(each.column(name) for each in lists))

    sources = Sources(path if is_folder else path.parent, workspace, lambda: column("source"))
    labels = LabelCells(lambda: column("labels"))
    return [row for each in lists for row in _read(each, sources, labels, parse)]


def _read(
    table: _List, sources: Sources, labels: LabelCells, parse: Callable[[Clip, Cells], Parsed]
) -> list[Parsed]:
    path, names = table.path, table.header.names
    if not table.text:  # `detect` found nothing.
        return [parse(sources.of_track(path), dict.fromkeys(NAMES, ""))]
    refuse_unread_times(path, table.header, table.titles, table.rows)
    audio_of = _audio_finder(table, sources)
    is_raven = "selection" in names and "start" in names
    # People mark a sound first and name it later, so there an empty label is no background.
    needs_labels = is_raven or not table.titles
    selections: set[tuple[str, Clip]] = set()

    def parse_row(cells: Cells) -> list[Parsed]:
        clip, its_labels = audio_of(cells["source"]), labels.read(cells["labels"])
        if cells["start"] or cells["end"]:
            if needs_labels and not its_labels:
                raise BadRow("has no label. Give it one, or delete it")
            start_s, end_s = _span(cells)
            clip_id = span_id(clip.clip_id, start_s, end_s)
            clip = replace(clip, clip_id=clip_id, labels=its_labels, start_s=start_s, end_s=end_s)
        else:
            clip = replace(clip, labels=its_labels)
        if "marks" in names and cells["channel"]:  # Only an export is known to count from 0.
            clip = replace(clip, channel=whole_number(cells, "channel"))
        if is_raven:  # It lists a selection once for each view and channel.
            if (cells["selection"], clip) in selections:
                return []
            selections.add((cells["selection"], clip))
        return [parse(clip, cells)]

    # Only DCASE's rows may end early: a name alone says that the file holds no event.
    required = [n for n in ("source", "labels") if n in names] if table.titles else names[:1]
    columns = Columns(required, [name for name in NAMES if name not in required])
    rows = rows_under(table.text, path, table.header, columns, parse_row)
    return [each for row in rows for each in row]


def _audio_finder(table: _List, sources: Sources) -> Callable[[str], Clip]:
    if "source" not in table.header.names:
        audio = sources.of_track(table.path)
        return lambda _: audio
    if table.source_title in ("beginpath", "beginfile"):
        return _ravens_finder(table, sources)
    finders = {"source": sources.item, "clipid": sources.clip_or_item, "": sources.file_or_clip}
    return finders.get(table.source_title, sources.file_or_item)


def _ravens_finder(table: _List, sources: Sources) -> Callable[[str], Clip]:
    paths = table.column("source") - {""}
    are_named_apart = len({PureWindowsPath(path).name for path in paths}) == len(paths)

    def find(path: str) -> Clip:
        if len(paths) > 1 and "File Offset" not in table.header.names:
            raise BadLayout(
                "the table covers several files, so its times may count from the start of the "
                "first. Add the measurement File Offset in Raven or, if they count from each "
                "file's own start, title the column of files source"
            )
        # A whole path is usually that of the machine on which Raven ran.
        is_moved = are_named_apart and not sources.file(path)
        return sources.file_or_item(PureWindowsPath(path).name if is_moved else path)

    return find


def _span(cells: Cells) -> tuple[float, float | None]:
    start_s, end_s = span(cells, "start", "end")
    last_file = cells["End File"]
    if last_file and last_file != PureWindowsPath(cells["source"] or last_file).name:
        raise BadRow(f"runs on into {last_file}. Divide it where the first file ends")
    if end_s is None or (offset_s := seconds(cells, "File Offset")) is None:
        return start_s, end_s
    return offset_s, round(offset_s + end_s - start_s, 9)
