"""Sound event detection: from a model's segment scores to timed detections and events."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from earmark import sql
from earmark.audio.features import window_of
from earmark.audio.specs import FeatureSpec
from earmark.runs import saved_model
from earmark.runs.saved_model import ModelConfig
from earmark.workspace.schemas.datasets import ResolvedClip

if TYPE_CHECKING:
    from earmark.nn.clips import Clips
    from earmark.nn.models import Tagger

TOP_LABELS = 3  # A segment's best labels are stored whatever their scores.
SCORE_FLOOR = 0.1  # Other scores are stored from here up.


@dataclass(frozen=True)
class ClipSpan:
    """Where a clip, and its first feature frame, lie in its item."""

    clip_id: str
    start_s: float
    end_s: float
    first_frame_s: float


def clip_span(clip: ResolvedClip, spec: FeatureSpec) -> ClipSpan:
    first_frame_s = clip.recording_offset_s + window_of(clip, spec).frames.start / spec.frames_per_s
    return ClipSpan(clip.clip_id, clip.start_s, clip.end_s, first_frame_s)


@dataclass(frozen=True)
class SegmentGrid:
    """The length and the hop of a model's segments."""

    segment_frames: int
    hop_frames: int
    frames_per_s: float

    def times(self, span: ClipSpan, n_segments: int) -> dict[str, NDArray[np.float64]]:
        """Each segment's start and end in the item, and those of its core, in seconds.

        A segment's core is the time that is nearer to its centre than to any other segment's.
        Segments overlap, so a sound raises the score of every one that it touches. Their union
        would lengthen each event by the overlap, whereas the cores tile the clip exactly once.
        """
        first_frames = np.arange(n_segments) * self.hop_frames
        margin = (self.segment_frames - self.hop_frames) / 2

        def at(offset_frames: float) -> NDArray[np.float64]:
            seconds = span.first_frame_s + (first_frames + offset_frames) / self.frames_per_s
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


def score_floor(threshold: float | None) -> float:
    """The lowest score that must be stored for the events at this threshold to be complete."""
    return SCORE_FLOOR if threshold is None else min(threshold, SCORE_FLOOR)


def scores_to_store(scores: NDArray[np.float64], floors: NDArray[np.float64]) -> NDArray[np.bool_]:
    """A (segments, labels) mask. With hundreds of labels, nearly all scores are close to zero."""
    mask = scores >= floors
    best = np.argsort(-scores, axis=1, kind="stable")[:, :TOP_LABELS]
    np.put_along_axis(mask, best, True, axis=1)
    return mask


def detectable_scores(
    model: "Tagger", clips: "Clips", device: str
) -> Iterator[NDArray[np.float64]]:
    """Each clip's (segments, labels) scores. If labels are exclusive, all but the top one are 0."""
    from earmark.nn import inference  # Loads torch, which planning must not wait for.

    for scores in inference.score_segments(model, clips, device):
        if model.is_exclusive:
            scores = scores * (scores == scores.max(axis=1, keepdims=True))
        yield scores


@dataclass(frozen=True)
class Detector:
    """Scores segments with the model in a run's folder. It needs no workspace."""

    folder: Path
    config: ModelConfig
    labels: Sequence[str]  # The model's labels, as they should be spelled in the output.
    floor: float = SCORE_FLOOR

    def score(self, clips: "Clips", spans: Sequence[ClipSpan], device: str) -> Iterator[pa.Table]:
        """Yield each clip's rows of the `detections` table."""
        from earmark.nn import inference  # Loads torch, which planning must not wait for.

        model = saved_model.load_model(self.folder)
        for span, scores in zip(spans, inference.score_segments(model, clips, device), strict=True):
            yield self.rows(model, span, scores)

    def rows(self, model: "Tagger", span: ClipSpan, scores: NDArray[np.float64]) -> pa.Table:
        """One clip's (segments, labels) scores as rows of `detections`."""
        grid = SegmentGrid(model.segment_frames, model.segment_hop, self.config.spec.frames_per_s)
        thresholds, best = np.array(self.config.thresholds), scores.argmax(axis=1)
        if model.is_exclusive:
            rows, columns = np.arange(len(scores)), best
        else:
            rows, columns = scores_to_store(scores, np.minimum(thresholds, self.floor)).nonzero()
        return pa.table(
            {
                "clip_id": pa.repeat(span.clip_id, len(rows)),
                **{name: times[rows] for name, times in grid.times(span, len(scores)).items()},
                "label": pa.array(self.labels).take(columns),
                "score": scores[rows, columns],
                "threshold": thresholds[columns],
                "is_best": best[rows] == columns,
            }
        )


def merge_into_events(segments: pa.Table) -> pa.Table:
    """Merge one run's rows of `detections` into sorted (clip_id, start_s, end_s, label, score).

    It runs the macro behind `detected_events`, so that the rule for merging is written only once.
    """
    with duckdb.connect() as connection:
        connection.register("segments", segments)
        detections = connection.sql(sql.query("segments_as_detections"))
        connection.register("detections", detections.to_arrow_table())
        connection.execute(sql.folder("table_macros")["merge_segments"])
        events = connection.sql("FROM merge_segments('detections')").to_arrow_table()
    table = events.select(["clip_id", "start_s", "end_s", "label", "score"])
    return table.sort_by([(name, "ascending") for name in ("clip_id", "start_s", "label")])
