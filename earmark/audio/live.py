"""Live audio with its clock time. A thread reads it, and opens a stream again when it drops."""

import logging
import math
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Self

import numpy as np

from earmark.audio.decode import Samples
from earmark.audio.live_source import Connection, LiveSource, SourceLostError
from earmark.errors import EarmarkError, InputError
from earmark.workspace import clock

log = logging.getLogger(__name__)

BACKLOG_S = 60  # The most audio that waits to be scored.
_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.5, 5


@dataclass(frozen=True)
class Block:
    samples: Samples
    rate: int
    start_s: float  # Since listening began, counting any time that was lost.
    origin: datetime  # The clock time at which `start_s` was 0, as now estimated. In UTC.

    @property
    def duration_s(self) -> float:
        return len(self.samples) / self.rate

    def time_at(self, seconds: float) -> datetime:
        return self.origin + timedelta(seconds=seconds)


class StreamClock:
    """Estimates the Unix time at which a stream's position was 0.

    A sound card's clock drifts by seconds a day, and buffers delay audio by varying amounts. So the
    estimate follows the audio that was least delayed in each period. Audio that runs far ahead of
    the clock is a recording, whose times are then left to follow from its samples.
    """

    PERIOD_S = 15
    TOLERANCE_S = 0.25

    def __init__(self, origin: float, now: float, is_pipe: bool) -> None:
        self.origin, self.is_recording = origin, False
        # A stream may start with a burst of earlier audio. From a pipe, a burst is a recording.
        self._is_pipe, self._longest_burst_s = is_pipe, 10 if is_pipe else 30
        self._settled, self._period_start, self._earliest = origin, now, math.inf

    def observe(self, position_s: float, now: float) -> None:
        """The audio up to this position has just arrived."""
        self._earliest = min(self._earliest, now - position_s)
        self.is_recording |= self._settled - self._earliest > self._longest_burst_s
        if self.is_recording:
            return
        is_due = abs(now - self._period_start) >= self.PERIOD_S
        is_burst = self._earliest < self.origin and not self._is_pipe
        if (is_due or is_burst) and abs(self._earliest - self.origin) > self.TOLERANCE_S:
            self.origin = self._earliest
        if is_due:
            self._settled, self._period_start, self._earliest = self.origin, now, math.inf


class LiveAudio:
    """Reads from the start of its `with` block. `channel` counts from 1."""

    def __init__(self, source: LiveSource, channel: int | None, zone: tzinfo | None) -> None:
        self._source, self._channel, self._zone = source, channel, zone
        self._backlog: deque[Block | None] = deque()  # None marks a gap.
        self._backlog_s = self._position_s = 0.0
        self._origin: float | None = None
        self._changed, self._stop = threading.Condition(), threading.Event()
        self._has_ended = False
        self._failure: Exception | None = None
        self._reader = threading.Thread(target=self._read, name="listen", daemon=True)

    def __enter__(self) -> Self:
        self._reader.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._reader.join()

    def stop(self) -> None:
        """End the stretches after the audio that has arrived. A signal handler may call it."""
        self._stop.set()

    @property
    def is_idle(self) -> bool:
        return not self._backlog

    def stretches(self) -> Iterator[Iterator[Block]]:
        """Each stretch of audio with no gap. A block holds all that has arrived since the last."""

        def stretch(block: Block | None) -> Iterator[Block]:
            while block:
                yield block
                block = self._take()

        while not self._has_ended or self._backlog:
            if first := self._take():
                yield stretch(first)
        if self._failure:
            raise self._failure

    def _take(self) -> Block | None:
        with self._changed:
            self._changed.wait_for(lambda: self._backlog or self._has_ended)
            blocks = []
            while self._backlog and (block := self._backlog[0]):
                blocks.append(block)
                self._backlog.popleft()
            if not blocks and self._backlog:
                self._backlog.popleft()
            self._backlog_s -= sum(each.duration_s for each in blocks)
            self._changed.notify_all()
        if not blocks:
            return None
        samples = np.concatenate([each.samples for each in blocks])
        return replace(blocks[-1], samples=samples, start_s=blocks[0].start_s)

    def _read(self) -> None:
        try:
            self._read_and_reconnect()
        except Exception as error:
            self._failure = error
        with self._changed:
            self._backlog.append(None)
            self._has_ended = True
            self._changed.notify_all()

    def _read_and_reconnect(self) -> None:
        name, retry_s = self._source.name, 0.0
        while not self._stop.wait(retry_s):
            position_s = self._position_s
            try:
                self._read_connection()
                return
            except SourceLostError as reason:
                if self._source.kind == "stdin":
                    raise InputError(f"Standard input cannot be decoded: {reason}.") from None
                if self._origin is None:
                    raise EarmarkError(f"Cannot listen to {name}: {reason}.") from None
                if self._position_s == position_s:
                    retry_s = min(2 * retry_s, _LONGEST_RETRY_S)
                    continue
                log.warning("Lost %s: %s. Trying again until it is back.", name, reason)
                retry_s = _FIRST_RETRY_S
                with self._changed:
                    self._backlog.append(None)
                    self._changed.notify_all()

    def _read_connection(self) -> None:
        stream_clock = None
        with closing(Connection(self._source, self._channel, self._stop).blocks()) as blocks:
            for rate, samples in blocks:
                now, duration_s = clock.now().timestamp(), len(samples) / rate
                stream_clock = stream_clock or self._connected(now, duration_s)
                start_s, self._position_s = self._position_s, self._position_s + duration_s
                stream_clock.observe(self._position_s, now)
                self._origin = stream_clock.origin
                block = Block(samples, rate, start_s, datetime.fromtimestamp(self._origin, UTC))
                self._put(block, can_wait=stream_clock.is_recording)

    def _connected(self, now: float, arrived_s: float) -> StreamClock:
        """The position skips the time in which there was no connection."""
        if self._origin is None:
            log.info("Listening to %s.", self._source.name)
            return StreamClock(now - arrived_s, now, self._source.kind == "stdin")
        lost_s = max(0.0, now - arrived_s - self._origin - self._position_s)
        log.warning("%s is back. %.1f s were lost.", self._source.name, lost_s)
        self._position_s += lost_s
        return StreamClock(self._origin, now, is_pipe=False)

    def _put(self, block: Block, can_wait: bool) -> None:
        """When the backlog is full, a recording waits. Live audio cannot, so it is skipped."""
        with self._changed:
            while can_wait and self._backlog_s > BACKLOG_S and not self._stop.is_set():
                self._changed.wait(0.1)
            if self._backlog_s > BACKLOG_S and not can_wait:
                first = next(filter(None, self._backlog))
                since = first.time_at(first.start_s).astimezone(self._zone)
                log.warning(
                    "Scoring fell behind. Skipped %.1f s from %s (start_s %.1f to %.1f).",
                    *(self._backlog_s, since.isoformat(timespec="seconds")),
                    *(first.start_s, block.start_s),
                )
                self._backlog, self._backlog_s = deque([None]), 0.0
            self._backlog.append(block)
            self._backlog_s += block.duration_s
            self._changed.notify_all()
