"""Which audio each label track in a folder belongs to, and what earmark wrote in it.

A track itself has no place to say either.
"""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from earmark.errors import InputError
from earmark.workspace import durable

NEW = ".new.txt"
"""Ends the name of a track that stands beside an edited one."""
_NAME = ".earmark-sources.json"


@dataclass(frozen=True)
class Entry:
    file: str | None = None  # Relative to the folder, so that the two can move together.
    clip: str | None = None  # The digest of its id, which may be a link with a secret.
    written: str | None = None  # The digest of the track, which shows whether it was edited since.


_INDEX = TypeAdapter(dict[str, Entry])


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def read(folder: Path) -> dict[str, Entry]:
    """By the track's file name."""
    try:
        return _INDEX.validate_json((folder / _NAME).read_bytes())
    except FileNotFoundError:
        return {}
    except ValidationError:
        raise InputError(f"{folder / _NAME} is damaged. Delete it.") from None


def entry(folder: Path, name: str, is_file: bool, track: str) -> Entry:
    """For a track of a file, or else of a clip id."""
    if not is_file:
        return Entry(clip=digest(name), written=digest(track))
    file = Path(name).parent.resolve() / Path(name).name
    return Entry(file=os.path.relpath(file, folder.resolve()), written=digest(track))


def write(folder: Path, index: dict[str, Entry]) -> None:
    with durable.replacing(folder / _NAME) as draft:
        draft.write_bytes(_INDEX.dump_json(index, indent=1, exclude_none=True))
