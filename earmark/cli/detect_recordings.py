"""What `detect` does for files and folders: score them, store their events, and sum up."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from datetime import tzinfo
from itertools import islice
from pathlib import Path

import pyarrow as pa

from earmark.errors import InputError
from earmark.progress import inflect, pluralise, print_err
from earmark.report.formats import format_hours
from earmark.report.terminal import table_of
from earmark.runs import detect_folders
from earmark.runs.detect_folders import FileLog, Recording, ResultCache, Scorer
from earmark.runs.event_log import RunInUse
from earmark.workspace import WorkspaceDir

_ROWS_PER_BATCH = 50_000


def scan(
    workspace: WorkspaceDir,
    inputs: Sequence[str],
    scorer: Scorer,
    stored_as: RunInUse | None,
    station: str | None,
) -> list[Recording]:
    """The files that could be read. Named files leave no trace, unless they are stored."""
    if not (files := detect_folders.find_recordings(inputs, workspace)):
        raise InputError(f"There is no audio or video file in {' or '.join(inputs)}.")
    log = FileLog(workspace, stored_as, scorer, station) if stored_as else None
    cache = ResultCache(workspace, scorer) if log or detect_folders.has_folder(inputs) else None
    recordings = []
    try:
        with log or nullcontext():
            for recording in detect_folders.score_recordings(list(files), scorer, cache):
                recordings.append(recording)
                if log:
                    log.add(recording, files[recording.file])
    except KeyboardInterrupt:
        if cache:
            print_err("Stopped. The same command continues from here, and prints every event.")
        raise
    if not recordings or (not cache and all(each.found.is_silent for each in recordings)):
        raise InputError("No file held sound that could be read.")
    notes: list[str] = []
    if log or scorer.zone or scorer.time_from or any(each.states_time for each in recordings):
        notes += _clock_time_notes(recordings, scorer.zone)
    if cache:
        notes += _totals(recordings, len(files))
    if log:
        notes += _storage_notes(log, recordings, scorer.zone)
    for note in notes:
        print_err(note)
    return recordings


def events_table(recordings: Sequence[Recording], has_clock: bool, csv: Path | None) -> pa.Table:
    """Files are named as the user named them or, for the file `csv`, from that file's folder."""
    text, number = pa.string(), pa.float64()
    columns = {"clip_id": text, "start_s": number, "end_s": number, "label": text, "score": number}
    schema = pa.schema(columns | {"clock_time": text})
    rows = (row for recording in recordings for row in recording.rows(csv and csv.parent))
    batches = [table_of([], schema)]
    while batch := list(islice(rows, _ROWS_PER_BATCH)):
        batches.append(table_of(batch, schema))
    return pa.concat_tables(batches).select(schema.names if has_clock else list(columns))


def _clock_time_notes(recordings: Sequence[Recording], zone: tzinfo | None) -> Iterator[str]:
    """A sentence for each reason that some files have no clock time, or one without a zone."""
    untimed, unzoned = defaultdict(list), []
    for each in recordings:
        if not each.start:
            untimed[each.why_no_start].append(each.name)
        elif not each.start.tzinfo:
            unzoned.append(each.name)
    for reason, names in untimed.items():
        yield f"{_first_of(names)} {inflect(len(names), '[has|have]')} no clock time: {reason}."
    if unzoned and zone:
        yield f"No UTC offset for {_first_of(unzoned)}: {zone} skips or repeats that hour."
    elif unzoned:
        states = inflect(len(unzoned), "state[s|] no time zone")
        yield f"{_first_of(unzoned)} {states}, so times are as the recorder's clock showed them."


def _first_of(names: Sequence[str]) -> str:
    others = f" and {pluralise(len(names) - 1, 'other file[s]')}" if names[1:] else ""
    return names[0] + others


def _totals(recordings: Sequence[Recording], n_files: int) -> Iterator[str]:
    events = pluralise(sum(len(each.found.events) for each in recordings), "event[s]")
    hours = format_hours(sum(each.found.duration_s for each in recordings) / 3600)
    yield f"{events} in {pluralise(len(recordings), 'recording[s]')}, {hours}."
    if n_broken := n_files - len(recordings):
        yield pluralise(n_broken, "file[s] could not be read, and [is|are] named above.")


def _storage_notes(
    log: FileLog, recordings: Sequence[Recording], zone: tzinfo | None
) -> Iterator[str]:
    if log.n_copies:
        yield pluralise(log.n_copies, "file[s] [is a duplicate|are duplicates], stored once.")
    if n_untimed := sum(not each.start for each in recordings):
        yield pluralise(n_untimed, "file[s] with no clock time [is|are] in no night's count.")
    if not zone and any(each.start and each.start.tzname() == "UTC" for each in recordings):
        yield (
            "Nights are counted from noon to noon in UTC. For local ones, run this again with "
            "--timezone: nothing is scored twice."
        )
    stored = f"Stored {pluralise(log.n_new, 'recording[s]')}" if log.n_new else "Nothing is new"
    yield f"{stored}. See `earmark sql events_by_night` or `earmark report`."
