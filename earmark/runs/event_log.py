"""Storing the events of files and streams in the workspace, with the spans that were listened to.

A rate needs both: a night with spans and no event was silent, and one with no span is unknown.
"""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, field, replace
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path
from typing import Any, NamedTuple, Self
from uuid import uuid4

from earmark.audio.clock_time import time_after
from earmark.errors import BusyError
from earmark.workspace import WorkspaceDir, clock
from earmark.workspace.keys import key_of
from earmark.workspace.schemas.monitoring import MonitoredEvent, MonitoredLabel, MonitoredSpan

log = logging.getLogger(__name__)

LEDGER = "monitoring"
_COMMIT_EVERY_S = 60
_SWEEP_EVERY_COMMITS = 60
_KEEP_REPLACED_FILES_S = 24 * 3600
_HOUR = timedelta(hours=1)
_CONTIGUOUS = timedelta(milliseconds=10)


class Event(NamedTuple):
    start_s: float
    end_s: float
    label: str
    score: float


@dataclass(frozen=True)
class RunInUse:
    """A run, with the thresholds that are in force."""

    name: str  # Without its version. For a run's folder, the folder's name.
    version: int | None
    labels: Sequence[str]
    thresholds: Sequence[float]
    simulated: bool

    @property
    def key(self) -> str:
        return key_of(*astuple(self))


@dataclass(frozen=True)
class Scan:
    """One pass over a file or a stream. `MonitoredSpan` explains the keys."""

    station: str
    source: str
    content_key: str = field(default_factory=lambda: uuid4().hex)
    location_key: str = field(default_factory=lambda: uuid4().hex)
    key: str = ""
    id: str = field(default_factory=lambda: uuid4().hex)


class EventLog:
    """Buffers rows, and commits them about once a minute and at the end of its `with` block."""

    def __init__(self, workspace: WorkspaceDir, run: RunInUse) -> None:
        workspace.create()
        self._store, self._detector = workspace.store, run.key
        self._labels = [
            MonitoredLabel(self._detector, run.name, run.version, label, threshold, run.simulated)
            for label, threshold in zip(run.labels, run.thresholds, strict=True)
        ]
        # One list, so that Ctrl-C cannot come between a file's spans and its events.
        self._rows: list[MonitoredSpan | MonitoredEvent] = []
        self._committed_at, self._n_commits = time.monotonic(), 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._commit()

    def add_file(
        self, scan: Scan, start: datetime | None, duration_s: float, events: Sequence[Event]
    ) -> None:
        """Add a whole file. `start` is naive if its time zone is unknown."""
        rows: list[MonitoredSpan | MonitoredEvent] = [*self._spans(scan, start, duration_s)]
        rows += (_event_row(scan, start and time_after(start, e.start_s), e) for e in events)
        self._rows += rows
        self._commit_if_due()

    def _spans(self, scan: Scan, start: datetime | None, seconds: float) -> Iterator[MonitoredSpan]:
        keys, now = (scan.content_key, scan.location_key, scan.key), clock.now()
        for at, part_s in _split_by_hour(start, seconds) if start else [(None, seconds)]:
            yield MonitoredSpan(
                *(scan.id, self._detector, scan.station, scan.source, *keys, now),
                *_utc_and_local(at),
                timezone=at.tzname() if at else None,
                seconds=part_s,
            )

    def flush(self) -> None:
        """Commit now. If the disk refuses, the rows wait for the next commit."""
        try:
            self._commit()
        except OSError as error:
            log.warning("The events cannot be stored for now: %s. Trying again.", error.strerror)

    def _commit_if_due(self) -> None:
        if time.monotonic() - self._committed_at >= _COMMIT_EVERY_S:
            self.flush()

    def _commit(self) -> None:
        # The buffer is emptied first, so that Ctrl-C during a commit cannot store it twice.
        rows, self._rows, self._committed_at = self._rows, [], time.monotonic()
        if not rows:
            return
        tables: dict[str, Sequence[Any]] = {
            "monitored_labels": [] if self._n_commits else self._labels,
            "monitored_spans": [row for row in rows if isinstance(row, MonitoredSpan)],
            "monitored_events": [row for row in rows if isinstance(row, MonitoredEvent)],
        }
        try:
            self._store.append(LEDGER, {name: t for name, t in tables.items() if t})
        except OSError:
            self._rows = rows
            raise
        self._n_commits += 1
        if self._n_commits % _SWEEP_EVERY_COMMITS == 0:  # Perhaps no job ever runs here to do it.
            with suppress(BusyError):
                self._store.sweep(Path.unlink, _KEEP_REPLACED_FILES_S)


class StreamLog(EventLog):
    """The log of a live source, whose name must hold no password. With no zone, the machine's."""

    def __init__(
        self,
        workspace: WorkspaceDir,
        run: RunInUse,
        source: str,
        station: str | None = None,
        zone: tzinfo | None = None,
    ) -> None:
        super().__init__(workspace, run)
        self._scan, self._zone = Scan(station or source, source), zone

    def add_span(self, start: datetime, seconds: float) -> None:
        """Note audio that was scored. Consecutive calls make one row, so call it for each block."""
        for span in self._spans(self._scan, start.astimezone(self._zone), seconds):
            last = self._rows[-1] if self._rows else None
            if isinstance(last, MonitoredSpan) and _continues(last, span):
                self._rows[-1] = replace(last, seconds=last.seconds + span.seconds)
            else:
                self._rows.append(span)
        self._commit_if_due()

    def add_event(self, start: datetime, event: Event) -> None:
        """Note an event that has ended."""
        # Before the last row, which the next span may continue.
        self._rows.insert(-1, _event_row(self._scan, start.astimezone(self._zone), event))


def _event_row(scan: Scan, start: datetime | None, event: Event) -> MonitoredEvent:
    utc, local = _utc_and_local(start)
    return MonitoredEvent(scan.id, utc, local, event.start_s, event.end_s, event.label, event.score)


def _utc_and_local(at: datetime | None) -> tuple[datetime | None, datetime | None]:
    return at.astimezone(UTC) if at and at.tzinfo else None, at and at.replace(tzinfo=None)


def _split_by_hour(start: datetime, seconds: float) -> Iterator[tuple[datetime, float]]:
    """The start and the length of each part that lies in one hour of the local clock."""
    while seconds > 1e-6:
        past_the_hour = start - start.replace(minute=0, second=0, microsecond=0)
        part_s = min(seconds, (_HOUR - past_the_hour).total_seconds())
        yield start, part_s
        start, seconds = time_after(start, part_s), seconds - part_s


def _continues(last: MonitoredSpan, span: MonitoredSpan) -> bool:
    if not (last.local_time and span.local_time):
        return False
    gap = span.local_time - last.local_time - timedelta(seconds=last.seconds)
    return abs(gap) < _CONTIGUOUS and last.local_time.hour == span.local_time.hour
