"""Datasets, their clips, and what is known of their audio."""

import builtins
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)


@dataclass(frozen=True, slots=True)
class OfDataset:
    dataset: str
    version: int


@dataclass(frozen=True, slots=True)
class Provenance:
    made_by: str
    recipe: str
    parent: str | None
    parent_version: int | None
    folds: str | None
    simulated: bool
    created_at: datetime


@dataclass(frozen=True, slots=True)
class Clip:
    """A span as it was listed. The `clip_versions` view settles it against the recording."""

    clip_id: str
    item_id: str
    source: str
    labels: tuple[str, ...]
    group_id: str
    split: Split | None = None  # None only until its group has been dealt.
    start_s: float = 0.0
    end_s: float | None = None  # None is the item's end.
    pad_s: float = 0.0
    duration_s: float | None = None  # Of the whole item, where the list says.
    url: str | None = None
    path: str | None = None  # A file of the user's, read in place.
    is_cut: bool | None = False  # Whether that file holds just this span. None: its length tells.
    parent_clip_id: str | None = None
    channel: int | None = None  # The one that the user chose, counted from 0. Not in format 1.


@dataclass(frozen=True, slots=True)
class LabelMove:
    clip_id: str
    label: str
    change: Literal["added", "removed"]


@dataclass(frozen=True, slots=True)
class Event:
    """When a sound is known to occur. Only measurements read this, never the pipeline."""

    item_id: str
    start_s: float | None  # These three are None for an item that is known to hold no event.
    end_s: float | None
    label: str | None


@dataclass(frozen=True, slots=True)
class FileCheck:
    path: str
    checked_at: datetime
    bytes: int | None  # None when the file is missing.
    modified_ns: int | None
    reason: str | None  # None when the file is usable.
    sha256: str | None = None
    duration_s: float | None = None
    channel: int | None = None


@dataclass(frozen=True, slots=True)
class Decoding:
    """Stored with each check and each download. Those of format 1 have none."""

    path: str
    sha256: str | None = None  # None when the file is unusable.
    was_misread: bool = False  # By format 1, in this workspace.
    duration_s: float | None = None
    channel: int | None = None
    channels: int | None = None
    damage: str | None = None


@dataclass(frozen=True, slots=True)
class Signature:
    """What `import` knows a file's audio by, wherever it lies and whatever it is called."""

    path: str
    bytes: int
    modified_ns: int
    channel: int | None  # The one whose spectrum it is. None is their mean.
    signed_at: datetime
    digest: str | None  # None when it holds no sound that can be read.
    spectrum: builtins.bytes | None  # None for a long file.


@dataclass(frozen=True, slots=True)
class AudioSplit:
    """The split that `import` gave to the file with this digest."""

    seed: int
    turn: int  # Orders the rows of one seed, and does not trust the clock.
    digest: str
    split: Split
    as_slice: bool  # Whether it was in a group with other audio.
