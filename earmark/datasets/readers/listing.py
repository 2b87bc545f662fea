"""What every reader is given, and what it gives back."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from earmark.datasets.splits import SHARES
from earmark.errors import InputError
from earmark.workspace import Workspace
from earmark.workspace.rows.datasets import Clip, Split
from earmark.workspace.tables import Rows

SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}


@dataclass(frozen=True)
class Options:
    split: Split | None = None
    folds: str | None = None
    seed: int = 0
    validation: Path | None = None
    classes: Path | None = None
    audio: Path | None = None
    channel: int | None = None  # Counted from 1.
    no_group: bool | None = None
    workspace: Workspace | None = None  # No option: it holds the clips that a list names by id.


@dataclass(frozen=True)
class Listing:
    clips: Rows  # Each a `Clip` or, where there may be millions, one `clip_table`.
    folds: Mapping[str, int] = field(default_factory=dict)  # By clip id, where there are any.
    notes: Sequence[str] = ()  # What the user should hear about.
    shares: Mapping[Split, float] = field(default_factory=SHARES.copy)  # For clips with no split.
    labelled_by_query: bool = False  # As an export of a crawl says of itself.


def absolute(path: Path) -> str:
    """One name for a file, however it was reached. The file itself may be a link."""
    return storable(str(path.parent.resolve() / path.name))


def storable(name: str) -> str:
    if not name.isprintable() and os.fsencode(name).decode(errors="replace") != name:
        raise InputError(f"The name of {name!a} is not UTF-8. Rename it.")
    return name


def span_id(item: str, start_s: float, end_s: float | None) -> str:
    """The id of a clip that was given none. It is the same whichever list the clip came from."""
    if end_s is None:
        return f"{item}@{start_s:.10g}-" if start_s else item
    return f"{item}@{start_s:.10g}-{end_s:.10g}"


def local_clip(clip_id: str, path: Path, labels: tuple[str, ...], group: str | None) -> Clip:
    """A whole file, read in place. Its item is its path."""
    item = absolute(path)
    return Clip(clip_id, item, "local", labels, group or item, path=item)
