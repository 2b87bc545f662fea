"""The interface of a dataset reader: the options that it takes, and the clips that it returns."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from earmark.datasets.splits import SPLIT_FRACTIONS
from earmark.errors import InputError
from earmark.workspace import WorkspaceDir
from earmark.workspace.schemas import Rows
from earmark.workspace.schemas.datasets import Clip, Split

SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}


@dataclass(frozen=True)
class ImportOptions:
    """The options of `earmark import`."""

    split: Split | None = None
    folds: str | None = None
    seed: int = 0
    validation: Path | None = None
    classes: Path | None = None
    audio: Path | None = None
    channel: int | None = None  # Counted from 1.
    no_group: bool | None = None
    # Not a user's option: for looking up clips that a list names by id.
    workspace: WorkspaceDir | None = None


@dataclass(frozen=True)
class ClipManifest:
    """The clips that a reader found, before they are grouped and split."""

    clips: Rows  # `Clip` objects or, where there may be millions, a `clip_table`.
    folds: Mapping[str, int] = field(default_factory=dict)  # Official folds, by clip id.
    notes: Sequence[str] = ()  # Shown to the user.
    split_fractions: Mapping[Split, float] = field(
        default_factory=SPLIT_FRACTIONS.copy
    )  # For clips with no split.
    labelled_by_query: bool = False  # Set by an export of a crawl.


def _absolute(path: Path) -> str:
    """The path with its folder resolved. The file itself may be a symbolic link, and stays one."""
    return require_utf8(str(path.parent.resolve() / path.name))


def require_utf8(name: str) -> str:
    if not name.isprintable() and os.fsencode(name).decode(errors="replace") != name:
        raise InputError(f"The name of {name!a} is not UTF-8. Rename it.")
    return name


def span_id(item: str, start_s: float, end_s: float | None) -> str:
    """The id of a clip that was given none. It is the same whichever list the clip came from."""
    if end_s is None:
        return f"{item}@{start_s:.10g}-" if start_s else item
    return f"{item}@{start_s:.10g}-{end_s:.10g}"


def local_clip(clip_id: str, path: Path, labels: tuple[str, ...], group: str | None) -> Clip:
    """A clip of a whole local file, which is read in place. Its item id is its path."""
    item = _absolute(path)
    return Clip(clip_id, item, "local", labels, group or item, path=item)
