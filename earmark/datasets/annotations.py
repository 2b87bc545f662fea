"""Labelled spans from a CSV, a DCASE list, an Audacity track, a Raven table or a folder of them.

`import csv` makes clips of them, and `events` stores them as ground-truth event times.
"""

import logging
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
from earmark.progress import pluralise
from earmark.text_files import read_text
from earmark.workspace import WorkspaceDir
from earmark.workspace.keys import key_of
from earmark.workspace.label_keys import strip_invisible
from earmark.workspace.schemas.datasets import Clip, ReferenceEvent

log = logging.getLogger(__name__)

Parsed = TypeVar("Parsed")

_FREQUENCIES = re.compile(r"(?m)^\\\t.*")  # Audacity's second line for a spectral selection.


@dataclass(frozen=True)
class _AnnotationFile:
    path: Path
    text: str
    header: CsvHeader
    titles: list[str]

    @classmethod
    def read(cls, path: Path, is_track: bool, are_answers: bool) -> "_AnnotationFile":
        text = read_text(path)
        if is_track and not text.strip():
            return cls(path, "", CsvHeader(0, "\t", []), [])
        needed = ("file", "label") if are_answers else ("source", "labels")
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
    def source_title(self) -> str:
        names = self.header.names
        return (
            normalise_title(self.titles[names.index("source")])
            if self.titles and "source" in names
            else ""
        )


def read_annotations(
    path: Path,
    workspace: WorkspaceDir | None,
    parse: Callable[[Clip, Cells], Parsed],
    known_labels: Sequence[str] = (),
    are_answers: bool = False,
) -> list[Parsed]:
    """Call `parse` for each row, with its clip (audio, span and labels) and its raw cells.

    A list of answers needs the column `correct`, and its rows with a blank there are passed over.
    """
    if is_folder := path.is_dir():
        files = sorted(
            f for f in path.glob("[!.]*.txt") if not f.name.endswith(track_index.NEW_SUFFIX)
        )
        if not files:
            raise InputError(f"{path} has no label tracks (*.txt). For audio, use `import folder`.")
    files = files if is_folder else [path]
    tables = [
        _AnnotationFile.read(file, is_folder or file.name.endswith(".labels.txt"), are_answers)
        for file in (_edited(files) if are_answers else files)
    ]

    def column(name: str) -> set[str]:
        return set().union(*(each.column(name) for each in tables))

    resolver = AudioResolver(
        path if is_folder else path.parent, workspace, lambda: column("source")
    )
    labels = LabelCodec(lambda: column("labels"), known_labels)
    return [r for each in tables for r in _parse_file(each, resolver, labels, parse, are_answers)]


def _edited(tracks: Sequence[Path]) -> list[Path]:
    """A track that is as `detect` wrote it has not been checked, so it holds no answers."""
    index = track_index.read(tracks[0].parent)
    edited = [
        track
        for track in tracks
        if track.name not in index
        or index[track.name].written != track_index.digest(read_text(track))
    ]
    if count := len(tracks) - len(edited):
        unedited = "track[s] [is|are] as `detect` wrote [it|them], and [is|are] skipped"
        log.warning("%s.", pluralise(count, unedited))
    return edited


def _require_column_correct(table: _AnnotationFile, labels_are_answers: bool) -> None:
    if "correct" in (names := table.header.names):
        return
    where, rows = f"{table.path}, line {table.header.line}", list(table.rows())
    for at, title in enumerate(table.titles):
        cells = {row[at].casefold() for row in rows if at < len(row)}
        if not names[at] and cells & {"no", "n", "false"}:
            raise InputError(f'{where}: "{title}" seems to hold answers. Title it correct.')
    if not labels_are_answers:
        raise InputError(
            f"{where}: there is no column titled correct. Add it, and write yes or no in the rows "
            "that you have listened to."
        )


def _parse_file(
    table: _AnnotationFile,
    resolver: AudioResolver,
    labels: LabelCodec,
    parse: Callable[[Clip, Cells], Parsed],
    are_answers: bool,
) -> list[Parsed]:
    path, names = table.path, table.header.names
    if not table.text:  # `detect` found nothing.
        return [parse(resolver.for_track(path), dict.fromkeys(COLUMN_NAMES, ""))]
    reject_unmapped_time_columns(path, table.header, table.titles, table.rows)
    audio_of = _audio_finder(table, resolver)
    if are_answers and table.source_title not in ("", "beginpath", "beginfile"):
        audio_of = resolver.file_only
    is_raven = "selection" in names and "start" in names
    # Annotators mark a sound first and name it later, so here an empty label is not background.
    needs_labels = is_raven or not table.titles
    selections: set[tuple[str, Clip]] = set()
    if are_answers:
        _require_column_correct(table, labels_are_answers=needs_labels)

    def parse_row(cells: Cells) -> list[Parsed]:
        if are_answers and "correct" in names and not strip_invisible(cells["correct"]).strip():
            return []
        clip, row_labels = audio_of(cells["source"]), labels.read(cells["labels"])
        if cells["start"] or cells["end"]:
            if needs_labels and not row_labels:
                raise BadRow("has no label. Give it one, or delete it")
            start_s, end_s = _span_in_file(cells)
            clip_id = span_id(clip.clip_id, start_s, end_s)
            clip = replace(clip, clip_id=clip_id, labels=row_labels, start_s=start_s, end_s=end_s)
        else:
            clip = replace(clip, labels=row_labels)
        # Only earmark's own exports are known to count channels from 0.
        if "marks" in names and cells["channel"]:
            clip = replace(clip, channel=parse_int(cells, "channel"))
        if is_raven:  # Raven lists a selection once for each view and channel.
            if (cells["selection"], clip) in selections:
                return []
            selections.add((cells["selection"], clip))
        return [parse(clip, cells)]

    # Only DCASE's rows may end early: a name alone says that the file holds no event.
    required = [n for n in ("source", "labels") if n in names] if table.titles else names[:1]
    columns = Columns(required, [name for name in COLUMN_NAMES if name not in required])
    rows = parse_rows(table.text, path, table.header, columns, parse_row)
    return [each for row in rows for each in row]


def _audio_finder(table: _AnnotationFile, resolver: AudioResolver) -> Callable[[str], Clip]:
    """The function that resolves this file's source cells. It depends on the column's title."""
    if "source" not in table.header.names:
        audio = resolver.for_track(table.path)
        return lambda _: audio
    if table.source_title in ("beginpath", "beginfile"):
        return _raven_finder(table, resolver)
    finders = {"source": resolver.item, "clipid": resolver.clip_or_item, "": resolver.file_or_clip}
    return finders.get(table.source_title, resolver.file_or_item)


def _raven_finder(table: _AnnotationFile, resolver: AudioResolver) -> Callable[[str], Clip]:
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

    events = [event for row in read_annotations(path, workspace, parse) for event in row]
    part_id, key = f"events/{workspace.stored_path(path.resolve())}", key_of(events)
    workspace.create()
    if not workspace.store.has(part_id, key):
        workspace.store.commit(part_id, {"events": events}, key=key)
    return events
