"""The sidecar file of a folder of label tracks: each track's audio, and its digest as written.

An Audacity label track has no field for either.
"""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from earmark.errors import InputError
from earmark.workspace import filesystem

NEW_SUFFIX = ".new.txt"
"""The suffix of a new track that is written beside one that the user has edited."""
_FILE_NAME = ".earmark-sources.json"


@dataclass(frozen=True)
class TrackEntry:
    file: str | None = None  # Relative to the folder, so that the two can move together.
    clip: str | None = None  # The digest of its id, which may be a link with a secret.
    written: str | None = None  # The digest of the track, which shows whether it was edited since.


_INDEX = TypeAdapter(dict[str, TrackEntry])


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def read(folder: Path) -> dict[str, TrackEntry]:
    """The entries, by the track's file name."""
    try:
        return _INDEX.validate_json((folder / _FILE_NAME).read_bytes())
    except FileNotFoundError:
        return {}
    except ValidationError:
        raise InputError(f"{folder / _FILE_NAME} is damaged. Delete it.") from None


def entry(folder: Path, name: str, is_file: bool, track: str) -> TrackEntry:
    """The entry for the text `track`. `name` is a path if `is_file`, and otherwise a clip id."""
    if not is_file:
        return TrackEntry(clip=digest(name), written=digest(track))
    file = Path(name).parent.resolve() / Path(name).name
    return TrackEntry(file=os.path.relpath(file, folder.resolve()), written=digest(track))


def write(folder: Path, index: dict[str, TrackEntry]) -> None:
    with filesystem.atomic_write(folder / _FILE_NAME) as tmp:
        tmp.write_bytes(_INDEX.dump_json(index, indent=1, exclude_none=True))
