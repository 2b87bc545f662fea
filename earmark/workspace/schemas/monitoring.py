"""Rows of the monitoring ledger: what `detect --store` and `listen --store` heard, and when.

`started_at` is UTC, and `local_time` is what a clock on the spot showed. Each is null if unknown.
"""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True)
class MonitoredLabel:
    """A label that was listened for."""

    detector: str  # The hash of a run's name, labels and thresholds.
    run: str
    run_version: int | None  # None for a run's folder.
    label: str
    threshold: float
    simulated: bool


@dataclass(frozen=True, slots=True)
class MonitoredSpan:
    """Audio that was scored, within one hour of the local clock.

    A scan is one pass over one file or stream. It replaces its run's earlier scans that have the
    same `content_key` or the same `location_key`.
    """

    scan: str
    detector: str
    station: str
    source: str
    content_key: str  # The same for a file that was moved or copied.
    location_key: str  # The same for a file that was changed in place.
    key: str  # The hash of all that the scan's rows depend on.
    stored_at: datetime
    started_at: datetime | None
    local_time: datetime | None
    timezone: str | None
    seconds: float


@dataclass(frozen=True, slots=True)
class MonitoredEvent:
    scan: str
    started_at: datetime | None
    local_time: datetime | None
    start_s: float
    end_s: float
    label: str
    score: float
