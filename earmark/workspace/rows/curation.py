"""Audits, what `clean` decided, and copies."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal


@dataclass(frozen=True, slots=True)
class Audit:
    wrong_share: float
    curated_clips: int
    audited_at: datetime


@dataclass(frozen=True, slots=True)
class Finding:
    clip_id: str
    label: str
    suspicion: float
    better_label: str | None
    judged: bool  # Otherwise the label has too few groups, and gets the dataset's wrong share.


@dataclass(frozen=True, slots=True)
class Sighting:
    """Where in a long clip its label fits best."""

    clip_id: str
    label: str
    start_s: float
    end_s: float


@dataclass(frozen=True, slots=True)
class Decision:
    clip_id: str  # In the parent.
    label: str
    action: Literal["keep", "narrow", "drop"]
    reason: str
    decided_by: str
    suspicion: float | None
    piece_id: str | None = None
    start_s: float | None = None
    end_s: float | None = None


@dataclass(frozen=True, slots=True)
class Fingerprint:
    passage: str
    recording: str
    start_s: float  # These two are from the start of the recording.
    end_s: float
    levels: bytes


@dataclass(frozen=True, slots=True)
class FingerprintKey:
    passage: str
    frame: int
    key: int


@dataclass(frozen=True, slots=True)
class Copy:
    passage: str
    other: str
    shift_s: float  # How much later the same sound comes in the other's recording.
    likeness: float
