"""Detecting events in live audio, and handing them to outputs as they start and end."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from itertools import chain

from earmark.audio.decode import Samples
from earmark.audio.live import Block, LiveAudio
from earmark.runs.event_log import Event, StreamLog
from earmark.runs.networks import Network
from earmark.runs.streaming import EventDetector, StreamEvent, model_samples

log = logging.getLogger(__name__)

_SILENCE_WARNING_S = 10


@dataclass(frozen=True)
class LiveEvent(StreamEvent):
    clock_time: datetime  # Of its start.

    def as_json(self, station: str | None) -> str:
        fields = vars(self) | {"clock_time": self.clock_time.isoformat(timespec="milliseconds")}
        return json.dumps(fields | ({"station": station} if station else {}))


class Output:
    """Gets all the audio that is scored, and each event when it starts and when it ends."""

    def add_audio(self, block: Block) -> None:
        pass

    def add_event(self, event: LiveEvent) -> None:
        pass

    def end_stretch(self) -> None:
        """There is a gap, or listening has ended. No event is open."""


@dataclass(frozen=True)
class JsonLines(Output):
    write: Callable[[str], None]
    station: str | None

    def add_event(self, event: LiveEvent) -> None:
        self.write(event.as_json(self.station))


@dataclass(frozen=True)
class StoredEvents(Output):
    log: StreamLog

    def add_audio(self, block: Block) -> None:
        self.log.add_span(block.time_at(block.start_s), block.duration_s)

    def add_event(self, event: LiveEvent) -> None:
        if event.end_s is not None:
            ended = Event(event.start_s, event.end_s, event.label, event.score)
            self.log.add_event(event.clock_time, ended)

    def end_stretch(self) -> None:
        self.log.flush()


@dataclass(frozen=True)
class Listener:
    network: Network
    thresholds: Sequence[float]
    zone: tzinfo | None  # None is the machine's.
    outputs: Sequence[Output]

    def listen(self, audio: LiveAudio) -> None:
        """Each stretch is scored as `detect` would score a file of it."""
        for stretch in audio.stretches():
            for event in self._events(stretch, audio):
                for output in self.outputs:
                    output.add_event(event)
            for output in self.outputs:
                output.end_stretch()

    def _events(self, stretch: Iterator[Block], audio: LiveAudio) -> Iterator[LiveEvent]:
        first = latest = next(stretch)
        detector, n_samples = EventDetector(self.network, self.thresholds), 0
        started_at: dict[str, datetime] = {}  # The clock may be corrected before an event ends.

        def samples() -> Iterator[Samples]:
            nonlocal latest, n_samples
            for latest in _warning_of_silence(chain([first], stretch)):
                for output in self.outputs:
                    output.add_audio(latest)
                n_samples += len(latest.samples)
                yield latest.samples

        def timed(event: StreamEvent) -> LiveEvent:
            start_s = round(first.start_s + event.start_s, 3)
            if event.end_s is None:
                started_at[event.label] = latest.time_at(start_s).astimezone(self.zone)
            end_s = None if event.end_s is None else round(first.start_s + event.end_s, 3)
            return LiveEvent(event.label, start_s, end_s, event.score, started_at[event.label])

        for block in model_samples(samples(), first.rate, self.network.spec):
            yield from map(timed, detector.feed(block))
            if audio.is_idle:
                yield from map(timed, detector.preview())
        yield from map(timed, detector.finish(n_samples / first.rate))


def _warning_of_silence(blocks: Iterator[Block]) -> Iterator[Block]:
    """A microphone that is muted, or that macOS has not allowed, gives only zeros."""
    silent_s = 0.0
    for block in blocks:
        yield block
        silent_s += block.duration_s
        if block.samples.any():
            break
        if silent_s >= _SILENCE_WARNING_S:
            log.warning("The first %d s are digital silence. Is the source muted?", silent_s)
            break
    yield from blocks
