"""A clip's segments in seconds, and which of their scores are worth keeping."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from earmark.audio.features import window_of
from earmark.audio.specs import Spec
from earmark.datasets.catalog import SettledClip
from earmark.runs import card
from earmark.runs.card import Card

if TYPE_CHECKING:
    from earmark.nn.clips import Clips
    from earmark.nn.tagger import Tagger

TOP_LABELS = 3
FLOOR = 0.1


@dataclass(frozen=True)
class Span:
    """Where a clip lies in its item."""

    clip_id: str
    start_s: float
    end_s: float
    first_frame_s: float


def span_of(clip: SettledClip, spec: Spec) -> Span:
    first_frame_s = clip.recording_offset_s + window_of(clip, spec).frames.start / spec.frames_per_s
    return Span(clip.clip_id, clip.start_s, clip.end_s, first_frame_s)


@dataclass(frozen=True)
class Grid:
    """How a model lays its segments over a clip."""

    segment_frames: int
    hop_frames: int
    frames_per_s: float

    def times(self, span: Span, segments: int) -> dict[str, NDArray[np.float64]]:
        """What each segment covers, and its core: the instants nearer its centre than any other's.

        Segments overlap, so a sound raises every one that it touches. Their union would lengthen
        each event by the overlap, whereas the cores tile the clip exactly once.
        """
        firsts = np.arange(segments) * self.hop_frames
        margin = (self.segment_frames - self.hop_frames) / 2

        def at(frames_in: float) -> NDArray[np.float64]:
            seconds = span.first_frame_s + (firsts + frames_in) / self.frames_per_s
            return np.clip(seconds.round(3), span.start_s, span.end_s)

        times = {
            "start_s": at(0),
            "end_s": at(self.segment_frames),
            "core_start_s": at(margin),
            "core_end_s": at(margin + self.hop_frames),
        }
        times["start_s"][0] = times["core_start_s"][0] = span.start_s
        times["core_end_s"][-1] = span.end_s
        return times


def floor_for(threshold: float | None) -> float:
    """The score down to which segments must be kept, for events at this threshold to be whole."""
    return FLOOR if threshold is None else min(threshold, FLOOR)


def worth_keeping(scores: NDArray[np.float64], floors: NDArray[np.float64]) -> NDArray[np.bool_]:
    """(segments, labels). With 527 labels, nearly every score is a near-zero that no one reads."""
    kept = scores >= floors
    best = np.argsort(-scores, axis=1, kind="stable")[:, :TOP_LABELS]
    np.put_along_axis(kept, best, True, axis=1)
    return kept


@dataclass(frozen=True)
class Detector:
    """A run's folder, put to scoring segments. It needs no workspace."""

    folder: Path
    card: Card
    labels: Sequence[str]  # The card's, in the spelling that is wanted.
    floor: float = FLOOR

    def score(self, clips: "Clips", spans: Sequence[Span], device: str) -> Iterator[pa.Table]:
        """Each clip's rows of `detections`."""
        from earmark.nn import scoring  # Loads torch, which planning must not wait for.

        model = card.load_model(self.folder)
        for span, scores in zip(spans, scoring.score_segments(model, clips, device), strict=True):
            yield self.rows(model, span, scores)

    def rows(self, model: "Tagger", span: Span, scores: NDArray[np.float64]) -> pa.Table:
        """One clip's (segments, labels) scores as rows of `detections`."""
        grid = Grid(model.segment_frames, model.segment_hop, self.card.spec.frames_per_s)
        thresholds, best = np.array(self.card.thresholds), scores.argmax(axis=1)
        if model.is_exclusive:
            rows, columns = np.arange(len(scores)), best
        else:
            rows, columns = worth_keeping(scores, np.minimum(thresholds, self.floor)).nonzero()
        return pa.table(
            {
                "clip_id": pa.repeat(span.clip_id, len(rows)),
                **{name: each[rows] for name, each in grid.times(span, len(scores)).items()},
                "label": pa.array(self.labels).take(columns),
                "score": scores[rows, columns],
                "threshold": thresholds[columns],
                "is_best": best[rows] == columns,
            }
        )
