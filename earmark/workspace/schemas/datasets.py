"""Rows about datasets: their clips, where the audio came from, and what decoding it found."""

import builtins
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal, get_args

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)
FetchOutcome = Literal["ok", "gone", "restricted", "transient", "blocked", "rejected"]


@dataclass(frozen=True, slots=True)
class DatasetColumns:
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
    """A span as it was listed. The `clip_versions` view resolves it against its recording."""

    clip_id: str
    item_id: str
    source: str
    labels: tuple[str, ...]
    group_id: str
    split: Split | None = None  # None only until its group has been assigned to a split.
    start_s: float = 0.0
    end_s: float | None = None  # None is the item's end.
    pad_s: float = 0.0
    duration_s: float | None = None  # Of the whole item, if the imported list gives it.
    url: str | None = None
    path: str | None = None  # A local file of the user's, read in place.
    is_cut: bool | None = False  # Whether that file holds only this span. None: infer by length.
    parent_clip_id: str | None = None
    channel: int | None = None  # The user's choice, counted from 0. Not in format 1.


@dataclass(frozen=True, slots=True)
class ResolvedClip:
    """A clip joined to its recording, with padding applied to `start_s` and `end_s`.

    The recording's fields are filled in only once `status` is "ready".
    """

    clip_id: str
    item_id: str
    source: str
    url: str | None
    local_path: str | None
    split: Split
    group_id: str
    labels: tuple[str, ...]
    status: str
    reason: str | None
    start_s: float
    end_s: float
    recording: str
    recording_path: str
    recording_s: float
    recording_offset_s: float
    recording_channel: int | None
    recording_channels: int | None = None  # None where only format 1 has decoded it.
    recording_damage: str | None = None


@dataclass(frozen=True, slots=True)
class LabelChange:
    """A label that `corrupt` added to a clip or removed from it."""

    clip_id: str
    label: str
    change: Literal["added", "removed"]


@dataclass(frozen=True, slots=True)
class MixBackground:
    """The dataset from which `mix` took its background clips."""

    background: str
    background_version: int


@dataclass(frozen=True, slots=True)
class ReferenceEvent:
    """A strong label: a sound's known onset and offset. For measurement only, never training."""

    item_id: str
    start_s: float | None  # These three are None for an item that is known to hold no event.
    end_s: float | None
    label: str | None


@dataclass(frozen=True, slots=True)
class Search:
    dataset: str
    recipe_key: str
    label: str
    query: str
    night: date
    searched_at: datetime
    results: int
    exhausted: bool  # Whether it was read to its end.
    source: str | None = None  # Not in older files, whose crawls had one source.


@dataclass(frozen=True, slots=True)
class Hit:
    """One search result. Those that a crawl has read but not yet taken are in `spare_hits`."""

    dataset: str
    recipe_key: str
    label: str
    query: str
    night: date
    found_at: datetime
    rank: int
    item_id: str
    source: str
    url: str
    title: str | None
    uploader: str | None
    licence: str | None
    duration_s: float | None
    skipped: str | None  # Why the crawl will not download it.
    yt_dlp_version: str


@dataclass(frozen=True, slots=True)
class FetchAttempt:
    item_id: str
    source: str
    attempt: int  # Counts from 1 for each item, so that the order does not depend on the clock.
    night: date
    attempted_at: datetime
    outcome: FetchOutcome
    reason: str | None
    final: bool  # If true, it is tried again only when the user asks.
    access: str = ""  # A hash that changes when the cookies or the proxy do.
    path: str | None = None
    bytes: int | None = None
    sha256: str | None = None
    duration_s: float | None = None
    channel: int | None = None
    licence: str | None = None


@dataclass(frozen=True, slots=True)
class FileCheck:
    """The result of decoding a local file, with its size and modification time then."""

    path: str
    checked_at: datetime
    bytes: int | None  # None when the file is missing.
    modified_ns: int | None
    reason: str | None  # None when the file is usable.
    sha256: str | None = None
    duration_s: float | None = None
    channel: int | None = None


@dataclass(frozen=True, slots=True)
class DecodeInfo:
    """What the decoder found. Stored with each file check and download, except in format 1."""

    path: str
    sha256: str | None = None  # None when the file is unusable.
    was_misread: bool = False  # Whether format 1 decoded it wrongly in this workspace.
    duration_s: float | None = None
    channel: int | None = None
    channels: int | None = None
    damage: str | None = None


@dataclass(frozen=True, slots=True)
class AudioSignature:
    """Identifies a file's audio for `import`, independently of its path and name."""

    path: str
    bytes: int
    modified_ns: int
    channel: int | None  # The channel of the spectrum. None is the mean of all channels.
    signed_at: datetime
    digest: str | None  # None when the file has no readable sound.
    spectrum: builtins.bytes | None  # None for a long file.


@dataclass(frozen=True, slots=True)
class SplitAssignment:
    """The split that `import` gave to the audio with this digest."""

    seed: int
    turn: int  # A sequence number per seed, so that the order does not depend on the clock.
    digest: str
    split: Split
    as_slice: bool  # Whether it was in a group with other audio.
