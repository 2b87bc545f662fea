"""Writing events for other tools: DCASE lists, Audacity label tracks and Raven tables."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import pyarrow as pa

from earmark.audio.decode import SAMPLE_RATE
from earmark.datasets import track_index
from earmark.datasets.csv_cells import escape_formula
from earmark.errors import InputError
from earmark.redaction import redact
from earmark.workspace import filesystem
from earmark.workspace.keys import safe_file_name

log = logging.getLogger(__name__)

_PLAIN_NAME = re.compile(r"\w[\w .@+-]{0,59}")  # Sixty characters fit any disk's 255 bytes.
_CSV_HEADER = re.compile(rb"(file|clip_id),start_s,end_s,label,score(,clock_time)?\n|\Z")
_RAVEN_COLUMNS = (
    *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)"),
    *("Low Freq (Hz)", "High Freq (Hz)"),
)

_Row = dict[str, Any]


@dataclass(frozen=True)
class RavenAudio:
    """What a selection table needs to know of a file."""

    path: str  # Absolute.
    duration_s: float
    high_freq_hz: float
    channel: int = 1


_CLIP_AUDIO = RavenAudio("", 0, SAMPLE_RATE / 2)


def dcase(events: pa.Table) -> Iterator[str]:
    """Filename, onset, offset and label, with no header, as sed_eval reads them."""
    return (f"{_field(event['clip_id'])}\t{_label_line(event)}" for event in _rows(events))


def audacity(events: pa.Table) -> Iterator[str]:
    return map(_label_line, _rows(events))


def raven(events: pa.Table, files: Mapping[str, RavenAudio]) -> Iterator[str]:
    """One selection table. Raven lays the files that it names end to end, and counts across them.

    An event has no frequency bounds, so its selection spans the recording's whole band.
    """
    named = events["clip_id"].unique().to_pylist() or files
    return _raven_table(_rows(events), {name: files[name] for name in named})


def write_tracks(
    events: pa.Table,
    names: Sequence[str],
    folder: Path,
    are_files: bool = True,
    raven_files: Mapping[str, RavenAudio] | None = None,
) -> list[Path]:
    """Write an Audacity label track, or a Raven table, for each file or clip, with events or not.

    A track that the user has edited is never overwritten: the new one is written beside it.
    """
    by_name: dict[str, list[_Row]] = {name: [] for name in names}
    for event in _rows(events):
        by_name[event["clip_id"]].append(event)
    suffix = ".labels.txt" if raven_files is None else ".selections.txt"
    index, paths = track_index.read(folder), []
    for name, stem in zip(names, _stems(names), strict=True):
        if raven_files is None:
            lines: Iterator[str] = map(_label_line, by_name[name])
        else:
            lines = _raven_table(by_name[name], {name: raven_files[name]} if are_files else {})
        track, path = "".join(f"{line}\n" for line in lines), folder / f"{stem}{suffix}"
        entry = track_index.entry(folder, name, are_files, track)
        if (known := index.get(path.name, entry)).file != entry.file or known.clip != entry.clip:
            # The plain name is taken by the track of other audio.
            path = folder / f"{safe_file_name(name, entry.file)}{suffix}"
        while path.exists() and (old := path.read_text("utf-8", "replace")) != track:
            if path.name in index and index[path.name].written == track_index.digest(old):
                break
            log.warning("%s is not as earmark wrote it, so it is kept.", path)
            path = path.with_suffix(track_index.NEW_SUFFIX)
        with filesystem.atomic_write(path) as tmp:
            tmp.write_text(track, encoding="utf-8")
        index[path.name] = entry
        paths.append(path)
    track_index.write(folder, index)
    return paths


def validate_folder(folder: Path) -> None:
    """Check that the output path can be a folder, before detection starts."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"--out needs the folder {folder}, but {nearest} is a file.")


def validate_csv(path: Path) -> None:
    """Refuse to replace any file but a CSV with `detect`'s own columns and no others."""
    validate_folder(path.parent)
    if path.is_dir():
        raise InputError(f"With --format csv, --out names a file, but {path} is a folder.")
    if path.exists() and not (path.is_file() and _CSV_HEADER.match(path.read_bytes())):
        raise InputError(
            f"{path} is not as `detect` writes it, and may hold your answers. Name another file."
        )


def _stems(names: Sequence[str]) -> list[str]:
    """Each file's base name, or a hashed name if that is not unique or not safe to write."""
    bases = [redact(name).rpartition("/")[2] for name in names]
    uses = Counter(base.casefold() for base in bases)
    return [
        base if uses[base.casefold()] == 1 and _PLAIN_NAME.fullmatch(base) else safe_file_name(name)
        for name, base in zip(names, bases, strict=True)
    ]


def _rows(events: pa.Table) -> Iterator[_Row]:
    for batch in events.to_batches(max_chunksize=10_000):
        yield from batch.to_pylist()


def _label_line(event: _Row) -> str:
    return f"{event['start_s']:.3f}\t{event['end_s']:.3f}\t{_field(event['label'])}"


def _raven_table(events: Iterable[_Row], files: Mapping[str, RavenAudio]) -> Iterator[str]:
    """With no `files`, the events are a clip's, and the table names no audio."""
    durations_s = (audio.duration_s for audio in files.values())
    starts_s = dict(zip(files, accumulate(durations_s, initial=0.0), strict=False))
    file_columns = ["Begin Path", "File Offset (s)"] if files else []
    yield "\t".join([*_RAVEN_COLUMNS, *file_columns, "Score", "Annotation"])
    for number, event in enumerate(events, start=1):
        audio = files.get(event["clip_id"], _CLIP_AUDIO)
        file_start_s = round(starts_s.get(event["clip_id"], 0), 3)
        cells = [
            *(str(number), "Spectrogram 1", str(audio.channel)),
            *(f"{file_start_s + event[time]:.3f}" for time in ("start_s", "end_s")),
            *("0.0", f"{audio.high_freq_hz:.1f}"),
            *([_field(audio.path), f"{event['start_s']:.3f}"] if files else []),
            *(f"{event['score']:.4f}", _raven_label(event["label"])),
        ]
        yield "\t".join(cells)


def _raven_label(label: str) -> str:
    """These tables are also opened as spreadsheets, where a cell may start a formula or a quote."""
    cell = escape_formula(_field(label))
    return '"{}"'.format(cell.replace('"', '""')) if cell.startswith('"') else cell


def _field(text: str) -> str:
    """These formats do not quote, so a tab, a line break or another control becomes a space."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+", " ", text)
