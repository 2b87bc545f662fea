"""Scored segments."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True)
class OfShard:
    dataset: str
    shard: str


@dataclass(frozen=True, slots=True)
class ScanShard:
    key: str  # Of all that shapes its scores, apart from the audio.
    labels: tuple[str, ...]
    floor: float  # Every score that reaches this was kept.
    scanned_at: datetime


@dataclass(frozen=True, slots=True)
class Scan:
    """A clip whose segments were scored, and the audio that it was then."""

    clip_id: str
    recording: str
    start_s: float
    end_s: float


@dataclass(frozen=True, slots=True)
class Detection:
    clip_id: str
    start_s: float
    end_s: float
    core_start_s: float  # The core is the stretch that the segment speaks for in an event.
    core_end_s: float
    label: str
    score: float
    threshold: float
    is_best: bool  # Whether no other label scored higher on this segment.
