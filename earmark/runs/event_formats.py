"""Writing events for other tools: DCASE event lists and Audacity label tracks."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from earmark.datasets import track_index
from earmark.errors import InputError
from earmark.redaction import redact
from earmark.workspace import filesystem
from earmark.workspace.keys import safe_file_name

log = logging.getLogger(__name__)

_PLAIN_NAME = re.compile(r"\w[\w .@+-]{0,59}")  # Sixty characters fit any disk's 255 bytes.


def dcase(events: pa.Table) -> Iterator[str]:
    """Filename, onset, offset and label, with no header, as sed_eval reads them."""
    return (f"{_field(name)}\t{line}" for name, line in _lines(events))


def audacity(events: pa.Table) -> Iterator[str]:
    return (line for _, line in _lines(events))


def write_tracks(
    events: pa.Table, names: Sequence[str], folder: Path, are_files: bool = True
) -> list[Path]:
    """Write an Audacity label track for each file or clip. It is empty if nothing was detected.

    A track that the user has edited is never overwritten: the new one is written beside it.
    """
    tracks: dict[str, list[str]] = {name: [] for name in names}
    for name, line in _lines(events):
        tracks[name].append(f"{line}\n")
    index, paths = track_index.read(folder), []
    for name, stem in zip(names, _stems(names), strict=True):
        track, path = "".join(tracks[name]), folder / f"{stem}.labels.txt"
        entry = track_index.entry(folder, name, are_files, track)
        if (known := index.get(path.name, entry)).file != entry.file or known.clip != entry.clip:
            # The plain name is taken by the track of other audio.
            path = folder / f"{safe_file_name(name, entry.file)}.labels.txt"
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
        raise InputError(f"--out names a folder, but {nearest} is a file.")


def _stems(names: Sequence[str]) -> list[str]:
    """Each file's base name, or a hashed name if that is not unique or not safe to write."""
    bases = [redact(name).rpartition("/")[2] for name in names]
    uses = Counter(base.casefold() for base in bases)
    return [
        base if uses[base.casefold()] == 1 and _PLAIN_NAME.fullmatch(base) else safe_file_name(name)
        for name, base in zip(names, bases, strict=True)
    ]


def _lines(events: pa.Table) -> Iterator[tuple[str, str]]:
    for batch in events.to_batches(max_chunksize=10_000):
        for event in batch.to_pylist():
            times = f"{event['start_s']:.3f}\t{event['end_s']:.3f}"
            yield event["clip_id"], f"{times}\t{_field(event['label'])}"


def _field(text: str) -> str:
    """Neither format can quote, so a tab, a line break or another control becomes a space."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+", " ", text)
