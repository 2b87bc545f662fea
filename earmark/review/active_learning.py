"""Active learning: the spans of a recording that are worth asking about, and which comes next.

Two questions in three are by uncertainty sampling, from just above and just below the threshold.
The third is the surest detection, since a confident false alarm is the error that teaches most,
and uncertainty sampling never finds one. All are stratified by label and by recording.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from earmark.metrics.operating_curves import shifted
from earmark.review.recordings import OwnRecording
from earmark.runs.catalog import TrainedRun
from earmark.runs.detect_files import scan_at_thresholds
from earmark.workspace.label_keys import label_key

_NEAR_MISS_LOGITS = 2.0  # How far below its threshold a near miss may score.
_LONGEST_QUESTION_S = 10  # A longer event is asked about in equal parts.
_NEARBY_S = 10  # This close to an answer, a candidate is likely to be the same sound.


@dataclass(frozen=True, slots=True)
class LabelledSpan:
    recording: str
    start_s: float
    end_s: float
    label: str

    @property
    def track(self) -> tuple[str, str]:
        """Only spans with the same track can be about the same sound."""
        return self.recording, label_key(self.label)

    def overlap_s(self, other: "LabelledSpan") -> float:
        """Negative if there is a gap between them."""
        return min(self.end_s, other.end_s) - max(self.start_s, other.start_s)

    def matches(self, other: "LabelledSpan") -> bool:
        """As in the `answers` view: they overlap by half of the shorter."""
        shorter_s = min(self.end_s - self.start_s, other.end_s - other.start_s)
        return 2 * self.overlap_s(other) >= shorter_s and self.track == other.track


@dataclass(frozen=True, slots=True)
class Candidate:
    span: LabelledSpan
    score: float  # The peak of its event.
    is_detected: bool  # Otherwise it is a near miss, which `detect` does not report.


@dataclass(frozen=True)
class Scan:
    """What one version of a run finds in one recording."""

    run: TrainedRun
    events: list[LabelledSpan]  # As `detect` reports them.
    candidates: list[Candidate]


def scan(
    recording: OwnRecording, run: TrainedRun, thresholds: Sequence[float], device: str
) -> Scan:
    """Raises `UnreadableAudioError`."""
    lowered = [shifted(threshold, -_NEAR_MISS_LOGITS) for threshold in thresholds]
    file = str(recording.source.path)
    events, lower = (
        [(LabelledSpan(recording.id, e.start_s, e.end_s, e.label), e.score) for e in scanned.found]
        for scanned in scan_at_thresholds(file, run.folder, [thresholds, lowered], None, device)
    )
    threshold_of = dict(zip(run.config.labels, thresholds, strict=True))
    # At a lower threshold, events grow and merge. So only those that are new are taken from it.
    near_misses = [(span, score) for span, score in lower if score < threshold_of[span.label]]
    candidates = [
        Candidate(part, score, is_detected)
        for found, is_detected in ((events, True), (near_misses, False))
        for span, score in found
        for part in _parts(span)
    ]
    return Scan(run, [span for span, _ in events], candidates)


def _parts(span: LabelledSpan) -> list[LabelledSpan]:
    count = math.ceil((span.end_s - span.start_s) / _LONGEST_QUESTION_S)
    edges = np.linspace(span.start_s, span.end_s, count + 1).round(3).tolist()
    return [LabelledSpan(span.recording, *ends, span.label) for ends in pairwise(edges)]


def unmatched(spans: Iterable[LabelledSpan], others: Iterable[LabelledSpan]) -> list[LabelledSpan]:
    tracks = _by_track(others)
    return [span for span in spans if not any(map(span.matches, tracks[span.track]))]


def unanswered(candidates: Iterable[Candidate], asked: Iterable[LabelledSpan]) -> list[Candidate]:
    by_span = {candidate.span: candidate for candidate in candidates}
    return [by_span[span] for span in unmatched(by_span, asked)]


# Sort keys, used in turn: the surest detection, the least sure, and the highest near miss.
_STRATEGIES: tuple[Callable[[Candidate], tuple[bool, float]], ...] = (
    lambda each: (not each.is_detected, -each.score),
    lambda each: (not each.is_detected, each.score if each.is_detected else -each.score),
    lambda each: (each.is_detected, each.score if each.is_detected else -each.score),
)


def most_informative(
    candidates: Sequence[Candidate], asked: Sequence[LabelledSpan]
) -> Candidate | None:
    """The next question, for the label that has been asked about least.

    It depends on nothing but its arguments, so the order goes on after a restart.
    """
    tracks, per_label = _by_track(asked), Counter(label_key(span.label) for span in asked)

    def priority(candidate: Candidate) -> tuple[float, ...]:
        turn, in_recording = per_label[candidate.span.track[1]], tracks[candidate.span.track]
        is_other_kind, rank = _STRATEGIES[turn % len(_STRATEGIES)](candidate)
        is_nearby = any(candidate.span.overlap_s(span) > -_NEARBY_S for span in in_recording)
        return turn, is_other_kind, is_nearby, len(in_recording), rank

    return min(candidates, key=priority, default=None)


def _by_track(spans: Iterable[LabelledSpan]) -> defaultdict[tuple[str, str], list[LabelledSpan]]:
    tracks = defaultdict(list)
    for span in spans:
        tracks[span.track].append(span)
    return tracks
