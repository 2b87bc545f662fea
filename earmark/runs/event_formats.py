"""Events as other tools read them: DCASE's lists and Audacity's label tracks."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from earmark.errors import InputError
from earmark.workspace import durable
from earmark.workspace.keys import file_name, key_of

log = logging.getLogger(__name__)

_WRITTEN = ".earmark-tracks"  # A checksum of each track that was written to the folder.
_PLAIN_NAME = re.compile(r"\w[\w .@+-]{0,59}")  # Sixty characters fit any disk's 255 bytes.


def dcase(events: pa.Table) -> Iterator[str]:
    """Filename, onset, offset and label, with no header, as sed_eval reads them."""
    return (f"{_field(name)}\t{line}" for name, line in _lines(events))


def audacity(events: pa.Table) -> Iterator[str]:
    return (line for _, line in _lines(events))


def write_tracks(events: pa.Table, names: Sequence[str], folder: Path) -> list[Path]:
    """An Audacity track for each file or clip. An empty one says that nothing was heard.

    Only a track that is as earmark wrote it is replaced. Any other stays, with the new beside it.
    """
    tracks: dict[str, list[str]] = {name: [] for name in names}
    for name, line in _lines(events):
        tracks[name].append(f"{line}\n")
    record, paths = folder / _WRITTEN, []
    written = set(record.read_text(errors="replace").split()) if record.exists() else set()
    for stem, lines in zip(_stems(names), tracks.values(), strict=True):
        content, path = "".join(lines).encode(), folder / f"{stem}.labels.txt"
        while path.exists() and (old := path.read_bytes()) != content:
            if _checksum(path, old) in written:
                break
            log.warning("%s is not as earmark wrote it, so it is kept.", path)
            path = path.with_suffix(".new.txt")
        with durable.replacing(path) as draft:
            draft.write_bytes(content)
        with record.open("a") as file:
            print(_checksum(path, content), file=file)
        paths.append(path)
    return paths


def _checksum(path: Path, content: bytes) -> str:
    return key_of(path.name, content)


def vet_folder(folder: Path) -> None:
    """Refuse a place where no track can go, before the long work rather than after it."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"--out names a folder, but {nearest} is a file.")


def _stems(names: Sequence[str]) -> list[str]:
    """Each file's own name, unless that is shared with another or unfit to be written."""
    bases = [name.rpartition("/")[2] for name in names]
    uses = Counter(base.casefold() for base in bases)
    return [
        base if uses[base.casefold()] == 1 and _PLAIN_NAME.fullmatch(base) else file_name(name)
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
