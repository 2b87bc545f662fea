"""Labelled spans from a CSV, a DCASE list, an Audacity track, a Raven table or a folder of them.

`import csv` makes clips of them, and `events` stores them as ground-truth event times.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import TypeVar

from earmark.datasets import track_index
from earmark.datasets.annotation_columns import (
    COLUMN_NAMES,
    find_header,
    reject_unmapped_time_columns,
)
from earmark.datasets.annotation_sources import AudioResolver
from earmark.datasets.csv_cells import (
    BadLayout,
    BadRow,
    Cells,
    LabelCodec,
    parse_int,
    parse_seconds,
    parse_span,
    unescape_formula,
)
from earmark.datasets.csv_io import Columns, CsvHeader, normalise_title, parse_rows, raw_rows
from earmark.datasets.manifest import span_id
from earmark.errors import InputError
from earmark.text_files import read_text
from earmark.workspace import WorkspaceDir
from earmark.workspace.keys import key_of
from earmark.workspace.schemas.datasets import Clip, ReferenceEvent

Parsed = TypeVar("Parsed")

_FREQUENCIES = re.compile(r"(?m)^\\\t.*")  # Audacity's second line for a spectral selection.


@dataclass(frozen=True)
class AnnotationFile:
    path: Path
    text: str
    header: CsvHeader
    titles: list[str]

    @classmethod
    def read(cls, path: Path, is_track: bool, needed: tuple[str, str]) -> "AnnotationFile":
        text = read_text(path)
        if is_track and not text.strip():
            return cls(path, "", CsvHeader(0, "\t", []), [])
        header, titles = find_header(path, text, needed)
        if is_track and "selection" in header.names and not any(raw_rows(text, header)):
            text = ""  # A Raven table with no selection.
        return cls(path, text if titles else _FREQUENCIES.sub("", text), header, titles)

    def rows(self) -> Iterator[list[str]]:
        return raw_rows(self.text, self.header)

    def column(self, name: str) -> set[str]:
        if name not in self.header.names:
            return set()
        at = self.header.names.index(name)
        return {unescape_formula(row[at]) for row in self.rows() if at < len(row)}

    @cached_property
    def is_raven(self) -> bool:
        return "selection" in self.header.names and "start" in self.header.names

    @property
    def needs_labels(self) -> bool:
        """In an editor, a sound is marked first and named later, so no label is not background."""
        return self.is_raven or not self.titles

    @cached_property
    def source_title(self) -> str:
        names = self.header.names
        return (
            normalise_title(self.titles[names.index("source")])
            if self.titles and "source" in names
            else ""
        )


class AnnotationReader:
    """Reads a file, or a folder of label tracks. A subclass can narrow what it accepts."""

    needed_columns = ("source", "labels")  # As an error names them.

    def __init__(
        self, path: Path, workspace: WorkspaceDir | None, known_labels: Sequence[str] = ()
    ) -> None:
        is_folder = path.is_dir()
        self._tables = [
            AnnotationFile.read(
                file, is_folder or file.name.endswith(".labels.txt"), self.needed_columns
            )
            for file in self.select_files(_tracks_in(path) if is_folder else [path])
        ]
        folder = path if is_folder else path.parent
        self.resolver = AudioResolver(folder, workspace, lambda: self._column("source"))
        self._labels = LabelCodec(lambda: self._column("labels"), known_labels)

    def read(self, parse: Callable[[Clip, Cells], Parsed]) -> list[Parsed]:
        """Call `parse` for each row, with its clip (audio, span and labels) and its raw cells."""
        return [row for table in self._tables for row in self._parse_file(table, parse)]

    def select_files(self, files: list[Path]) -> list[Path]:
        return files

    def check_columns(self, table: AnnotationFile) -> None:
        reject_unmapped_time_columns(table.path, table.header, table.titles, table.rows)

    def audio_finder(self, table: AnnotationFile) -> Callable[[str], Clip]:
        """The function that resolves this file's source cells. It depends on the column's title."""
        resolver = self.resolver
        if "source" not in table.header.names:
            audio = resolver.for_track(table.path)
            return lambda _: audio
        if table.source_title in ("beginpath", "beginfile"):
            return _raven_finder(table, resolver)
        finders = {
            "source": resolver.item,
            "clipid": resolver.clip_or_item,
            "": resolver.file_or_clip,
        }
        return finders.get(table.source_title, resolver.file_or_item)

    def is_skipped(self, table: AnnotationFile, cells: Cells) -> bool:
        return False

    def _column(self, name: str) -> set[str]:
        return set().union(*(table.column(name) for table in self._tables))

    def _parse_file(
        self, table: AnnotationFile, parse: Callable[[Clip, Cells], Parsed]
    ) -> list[Parsed]:
        path, names = table.path, table.header.names
        if not table.text:  # `detect` found nothing.
            return [parse(self.resolver.for_track(path), dict.fromkeys(COLUMN_NAMES, ""))]
        self.check_columns(table)
        audio_of = self.audio_finder(table)
        selections: set[tuple[str, Clip]] = set()

        def parse_row(cells: Cells) -> list[Parsed]:
            if self.is_skipped(table, cells):
                return []
            clip, row_labels = audio_of(cells["source"]), self._labels.read(cells["labels"])
            if cells["start"] or cells["end"]:
                if table.needs_labels and not row_labels:
                    raise BadRow("has no label. Give it one, or delete it")
                start_s, end_s = _span_in_file(cells)
                clip_id = span_id(clip.clip_id, start_s, end_s)
                clip = replace(
                    clip, clip_id=clip_id, labels=row_labels, start_s=start_s, end_s=end_s
                )
            else:
                clip = replace(clip, labels=row_labels)
            # Only earmark's own exports are known to count channels from 0.
            if "marks" in names and cells["channel"]:
                clip = replace(clip, channel=parse_int(cells, "channel"))
            if table.is_raven:  # Raven lists a selection once for each view and channel.
                if (cells["selection"], clip) in selections:
                    return []
                selections.add((cells["selection"], clip))
            return [parse(clip, cells)]

        # Only DCASE's rows may end early: a name alone says that the file holds no event.
        required = [n for n in ("source", "labels") if n in names] if table.titles else names[:1]
        columns = Columns(required, [name for name in COLUMN_NAMES if name not in required])
        rows = parse_rows(table.text, path, table.header, columns, parse_row)
        return [each for row in rows for each in row]


def _tracks_in(folder: Path) -> list[Path]:
    tracks = (f for f in folder.glob("[!.]*.txt") if not f.name.endswith(track_index.NEW_SUFFIX))
    if not (files := sorted(tracks)):
        raise InputError(f"{folder} has no label tracks (*.txt). For audio, use `import folder`.")
    return files


def _raven_finder(table: AnnotationFile, resolver: AudioResolver) -> Callable[[str], Clip]:
    paths = table.column("source") - {""}
    has_unique_names = len({PureWindowsPath(path).name for path in paths}) == len(paths)

    def find(path: str) -> Clip:
        if len(paths) > 1 and "File Offset" not in table.header.names:
            raise BadLayout(
                "the table covers several files, so its times may count from the start of the "
                "first. Add the measurement File Offset in Raven or, if they count from each "
                "file's own start, title the column of files source"
            )
        # An absolute path is usually that of the machine on which Raven ran.
        is_moved = has_unique_names and not resolver.file(path)
        return resolver.file_or_item(PureWindowsPath(path).name if is_moved else path)

    return find


def _span_in_file(cells: Cells) -> tuple[float, float | None]:
    """Seconds within the row's own file. Raven's times may count across a sequence of files."""
    start_s, end_s = parse_span(cells, "start", "end")
    last_file = cells["End File"]
    if last_file and last_file != PureWindowsPath(cells["source"] or last_file).name:
        raise BadRow(f"runs on into {last_file}. Divide it where the first file ends")
    if end_s is None or (offset_s := parse_seconds(cells, "File Offset")) is None:
        return start_s, end_s
    return offset_s, round(offset_s + end_s - start_s, 9)


def import_events(workspace: WorkspaceDir, path: Path) -> list[ReferenceEvent]:
    """Store ground-truth event times, replacing any from an earlier import of that file.

    They are used to measure label density and localisation, and never for training.
    """

    def parse(clip: Clip, cells: Cells) -> list[ReferenceEvent]:
        is_file = clip.item_id == clip.path
        item_id = workspace.stored_path(Path(clip.item_id)) if is_file else clip.item_id
        given = [cells["start"], cells["end"], clip.labels]
        if not any(given):
            return [ReferenceEvent(item_id, None, None, None)]
        if not all(given):
            raise BadRow("needs a start, an end and a label, or none of them for a silent item")
        return [ReferenceEvent(item_id, clip.start_s, clip.end_s, label) for label in clip.labels]

    events = [event for row in AnnotationReader(path, workspace).read(parse) for event in row]
    part_id, key = f"events/{workspace.stored_path(path.resolve())}", key_of(events)
    workspace.create()
    if not workspace.store.has(part_id, key):
        workspace.store.commit(part_id, {"events": events}, key=key)
    return events
