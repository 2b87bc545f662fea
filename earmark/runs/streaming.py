"""From samples to events, a block at a time. `detect` on files and `listen` both use this.

Memory does not grow with the audio, and the events do not depend on the sizes of the blocks.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from earmark.audio.decode import FULL_SCALE, SAMPLE_RATE, Samples, resampled
from earmark.audio.feature_cache import Frames
from earmark.audio.specs import EmbeddingSpec, FeatureSpec
from earmark.runs.networks import Network, Scores

_RINGING = 256  # Samples. It is under half of any window, so it completes no frame of its own.


@dataclass(frozen=True)
class StreamEvent:
    """Times are from the start of the stream."""

    label: str
    start_s: float
    end_s: float | None  # None while it goes on.
    score: float  # The highest of its segments' so far.


def model_samples(blocks: Iterable[Samples], rate: int, spec: FeatureSpec) -> Iterator[Samples]:
    """Mono blocks at the model's rate, as training has them: by way of 16 bits at 44.1 kHz.

    They start `spec.lead` samples before the audio, and end a little after it.
    """
    if isinstance(spec, EmbeddingSpec) and spec.encoder.method.range_db:
        # It never hears the rounding, so any higher rate gives the same low-pass filter, sooner.
        between = rate if rate > spec.rate else 2 * spec.rate
        return _resampled_amid_silence(resampled(blocks, rate, between), between, spec)
    step = np.float32(1 / FULL_SCALE)
    cached = (np.rint(block / step) * step for block in resampled(blocks, rate, SAMPLE_RATE))
    return _resampled_amid_silence(cached, SAMPLE_RATE, spec)


def _resampled_amid_silence(
    blocks: Iterable[Samples], rate: int, spec: FeatureSpec
) -> Iterator[Samples]:
    """The filter rings beyond both ends of the audio, and the outer frames include that."""
    before = np.zeros(rate, np.float32)  # One second is a whole number of samples at both rates.
    after = np.zeros(_RINGING * rate // spec.rate, np.float32)
    unwanted = spec.rate - spec.lead
    for block in resampled(chain([before], blocks, [after]), rate, spec.rate):
        yield block[unwanted:]
        unwanted = max(0, unwanted - len(block))


class SegmentScorer:
    """Scores each segment once all that it depends on has arrived, from `model_samples`."""

    def __init__(self, network: Network) -> None:
        self._network, self._spec, self._segments = network, network.spec, network.segments
        self.n_samples = -self._spec.lead  # Since the start of the audio.
        self.n_scored = 0
        self._samples: Samples = np.zeros(0, np.float32)  # From the next window on.
        self._frames: Frames = np.zeros((0, self._spec.bands), np.float16)
        self._first = 0  # The segment at which `_frames` starts.

    def append(self, samples: Samples) -> None:
        self.n_samples += len(samples)
        self._samples = np.concatenate([self._samples, samples])

    def feed(self, samples: Samples) -> Scores:
        """The scores of the segments that these samples complete."""
        spec, segments = self._spec, self._segments
        self.append(samples)
        if (n_windows := (len(self._samples) - spec.window) // spec.window_hop + 1) > 0:
            whole = self._samples[: (n_windows - 1) * spec.window_hop + spec.window]
            self._frames = np.concatenate([self._frames, self._network.features(whole)])
            self._samples = self._samples[n_windows * spec.window_hop :]
        spare_frames = len(self._frames) - segments.frames - segments.frames_after
        stop = self._first + spare_frames // segments.hop + 1
        if stop <= self.n_scored:
            return np.zeros((0, len(self._network.labels)))
        scores = self._classify(self._frames)[: stop - self.n_scored]
        first = max(0, stop - segments.hops_before)
        self._frames = self._frames[(first - self._first) * segments.hop :]
        self.n_scored, self._first = stop, first
        return scores

    def rest(self, duration_s: float) -> Scores:
        """The scores of the other segments, if the audio lasts this long. More may still be fed."""
        spec, frames = self._spec, self._frames
        n_frames = len(spec.frames(0, duration_s))
        if missing := n_frames - self._first * self._segments.hop - len(frames):
            start, stop = spec.samples(range(missing))
            padded = np.pad(self._samples, (0, stop - start))[: stop - start]
            frames = np.concatenate([frames, self._network.features(padded)[:missing]])
        return self._classify(frames)

    def _classify(self, frames: Frames) -> Scores:
        return self._network.classify(frames)[self.n_scored - self._first :]


@dataclass
class _OpenEvent:
    first: int
    last: int  # Its latest segment at the threshold.
    score: float
    is_preview: bool = False


class EventDetector:
    """Gives each event twice: when it starts, and when it ends."""

    def __init__(self, network: Network, thresholds: Sequence[float]) -> None:
        self._network, self._scorer = network, SegmentScorer(network)
        self._merger = EventMerger(network, thresholds)
        self._previewed = 0  # The first segment that no preview has reached.

    def feed(self, samples: Samples) -> list[StreamEvent]:
        """Take the next samples, which `model_samples` gives."""
        return self._merger.feed(self._scorer.feed(samples))

    def finish(self, duration_s: float) -> list[StreamEvent]:
        """The audio has ended, after exactly this long."""
        return self._merger.finish(self._scorer.rest(duration_s), duration_s)

    def preview(self) -> list[StreamEvent]:
        """Start events up to 1.5 s sooner, by scoring an encoder's window before it is complete.

        Only segments whose own frames have arrived are used, and the rest of the window barely
        moves their scores. An event that starts here stands, even if its final score is too low.
        """
        first, spec, segments = self._scorer.n_scored, self._network.spec, self._network.segments
        stop = self._scorer.n_samples // spec.hop - segments.frames - segments.frames_after
        if not isinstance(spec, EmbeddingSpec) or stop <= max(first, self._previewed):
            return []
        scores = self._scorer.rest(self._scorer.n_samples / spec.rate)[: stop - first]
        self._previewed = stop
        return self._merger.preview(scores)


class EventMerger:
    """Turns consecutive segments' scores into the starts and ends of events.

    Segments are merged by the rule of the SQL macro `merge_segments`, and an event spans their
    cores, as in `detector.SegmentGrid`.
    """

    def __init__(self, network: Network, thresholds: Sequence[float]) -> None:
        self._network, self._thresholds = network, np.array(thresholds)
        self._open: dict[int, _OpenEvent] = {}  # By the label's index.
        self._n_merged = 0

    def feed(self, scores: Scores) -> list[StreamEvent]:
        first, events = self._n_merged, []
        self._n_merged += len(scores)
        for row, label in np.argwhere(self._reached(scores)).tolist():
            segment, score = first + row, scores[row, label]
            events += self._end_before(segment)
            if event := self._open.get(label):
                event.score = score if event.is_preview else max(event.score, score)
                event.last, event.is_preview = max(event.last, segment), False
            else:
                events.append(self._start(label, _OpenEvent(segment, segment, score)))
        return events + self._end_before(self._n_merged)

    def finish(self, scores: Scores, duration_s: float) -> list[StreamEvent]:
        """Take the last scores of audio that lasts this long, and end every event."""
        events, last = self.feed(scores), self._n_merged - 1
        for label, event in self._open.items():
            ended = self._ended(label, event)
            events.append(replace(ended, end_s=duration_s) if event.last == last else ended)
        return events

    def preview(self, scores: Scores) -> list[StreamEvent]:
        """Start events from provisional scores of the next segments, which are fed later."""
        first, events = self._n_merged, []
        for row, label in np.argwhere(self._reached(scores)).tolist():
            if label not in self._open:
                event = _OpenEvent(first + row, first + row, scores[row, label], is_preview=True)
                events.append(self._start(label, event))
        return events

    def _reached(self, scores: Scores) -> NDArray[np.bool_]:
        reached: NDArray[np.bool_] = scores >= self._thresholds
        if self._network.segments.is_exclusive:
            reached &= scores.argmax(axis=1)[:, None] == np.arange(scores.shape[1])
        return reached

    def _start(self, label: int, event: _OpenEvent) -> StreamEvent:
        self._open[label] = event
        return replace(self._ended(label, event), end_s=None)

    def _end_before(self, segment: int) -> list[StreamEvent]:
        """End the events that neither this segment nor a later one overlaps."""
        size, hop = self._network.segments.frames, self._network.segments.hop
        over = [label for label, e in self._open.items() if (segment - e.last) * hop >= size]
        return [self._ended(label, self._open.pop(label)) for label in over]

    def _ended(self, label: int, event: _OpenEvent) -> StreamEvent:
        span = self._core_start_s(event.first), self._core_start_s(event.last + 1)
        return StreamEvent(self._network.labels[label], *span, float(event.score))

    def _core_start_s(self, segment: int) -> float:
        size, hop = self._network.segments.frames, self._network.segments.hop
        frame = segment * hop + (size - hop) / 2 if segment else 0
        return float(np.round(frame / self._network.spec.frames_per_s, 3))
