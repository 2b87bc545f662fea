"""Which audio each label track in a folder belongs to. A track itself has no place to say it."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from earmark.errors import InputError
from earmark.workspace import durable

_NAME = ".earmark-sources.json"


@dataclass(frozen=True)
class Audio:
    file: str | None = None  # Relative to the folder, so that the two can move together.
    clip: str | None = None  # The digest of its id, which may be a link with a secret.


_INDEX = TypeAdapter(dict[str, Audio])


def digest(clip_id: str) -> str:
    return hashlib.sha256(clip_id.encode()).hexdigest()


def read(folder: Path) -> dict[str, Audio]:
    """By the track's file name."""
    try:
        return _INDEX.validate_json((folder / _NAME).read_bytes())
    except FileNotFoundError:
        return {}
    except ValidationError:
        raise InputError(f"{folder / _NAME} is damaged. Delete it.") from None


def add(folder: Path, names: Mapping[Path, str], are_files: bool) -> None:
    """Note the file, or else the clip id, of each of these tracks."""

    def audio(name: str) -> Audio:
        if not are_files:
            return Audio(clip=digest(name))
        file = Path(name).parent.resolve() / Path(name).name
        return Audio(file=os.path.relpath(file, folder.resolve()))

    index = read(folder) | {track.name: audio(name) for track, name in names.items()}
    with durable.replacing(folder / _NAME) as draft:
        draft.write_bytes(_INDEX.dump_json(index, indent=1, exclude_none=True))
