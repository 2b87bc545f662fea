"""Rows about trained models: training, evaluation, comparison, detection and studies."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from earmark.workspace.schemas.datasets import Split

TruthSource = Literal["label", "human"]
"""Where the reference labels come from: the dataset, or annotators' votes."""
ComparisonOutcome = Literal["better", "worse", "cannot tell yet"]


@dataclass(frozen=True, slots=True)
class RunColumns:
    run: str
    run_version: int


@dataclass(frozen=True, slots=True)
class RunInfo:
    model: str
    seed: int
    recipe: str
    val_dataset: str
    val_version: int
    best_epoch: int
    left_out: int  # Training clips dropped for data leakage: they share audio with held-out ones.
    folder: str
    folds: str | None
    simulated: bool
    study: str | None
    condition: str | None
    created_at: datetime


@dataclass(frozen=True, slots=True)
class RunClip:
    """A clip that a run was trained or validated on."""

    clip_id: str
    split: Split
    item_id: str
    group_id: str
    recording: str


@dataclass(frozen=True, slots=True)
class RunSpan:
    """A fingerprinted span of a run's audio. It finds duplicates even after the file is gone."""

    passage: str


@dataclass(frozen=True, slots=True)
class EpochRow:
    epoch: int
    train_loss: float
    val_loss: float
    val_map: float
    seconds: float


@dataclass(frozen=True, slots=True)
class OperatingPoint:
    """What cross-validation expects of one label of a probe, at the run's threshold."""

    label: str
    threshold: float
    recall: float
    false_alarms_per_hour: float
    target_per_hour: float  # For all the labels together.
    positive_groups: int
    negative_hours: float


@dataclass(frozen=True, slots=True)
class EvaluationInfo:
    n_clips: int
    left_out: int  # Test clips dropped for data leakage: the run was trained on their audio.
    overlap: int  # Leaking test clips that were kept, because the folds are official.
    not_ready: int
    untested_labels: tuple[str, ...]  # The run's labels that have no positive test clip.
    unknown_labels: tuple[str, ...]  # The test clips' labels that the run cannot score.
    evaluated_at: datetime


@dataclass(frozen=True, slots=True)
class ClipScore:
    clip_id: str
    label: str
    score: float
    positive: bool


@dataclass(frozen=True, slots=True)
class MetricRow:
    metric: Literal["ap", "auc", "map", "mauc", "accuracy"]
    label: str | None  # None for a metric over all labels.
    value: float
    n_clips: int


@dataclass(frozen=True, slots=True)
class BackgroundClip:
    """A test clip with no label, on which false alarms were counted."""

    clip_id: str
    seconds: float


@dataclass(frozen=True, slots=True)
class FalseAlarm:
    """An event that a run detected in a background test clip."""

    clip_id: str
    start_s: float
    end_s: float
    label: str
    score: float


@dataclass(frozen=True, slots=True)
class ComparisonColumns:
    comparison: str


@dataclass(frozen=True, slots=True)
class ComparisonInfo:
    """Several runs scored on the same test clips."""

    is_series: bool  # Whether they are versions of one run, each compared with the one before.
    is_trend: bool  # Whether this is the series that the report plots for this run and dataset.
    labels: tuple[str, ...]
    labels_left_out: tuple[str, ...]  # The test clips' labels that not every run knows.
    left_out: int  # Test clips dropped for data leakage into any of the runs.
    overlap: int  # Leaking test clips that were kept, because the folds are official.
    not_ready: int
    compared_at: datetime


@dataclass(frozen=True, slots=True)
class ComparisonRow:
    """One run's metrics against one ground truth.

    `_low` and `_high` bound a 95 % bootstrap interval, and are None if there are too few groups.
    """

    run: str
    run_version: int
    position: int
    truth: TruthSource
    n_clips: int
    n_groups: int
    map: float
    map_low: float | None
    map_high: float | None
    change: float | None  # In mAP, from the previous run of a series, otherwise from the first.
    change_low: float | None
    change_high: float | None
    verdict: ComparisonOutcome | None
    gain: float | None  # In mAP, from the first run.
    gain_low: float | None
    gain_high: float | None
    gain_verdict: ComparisonOutcome | None
    false_alarms: int | None
    background_hours: float | None


@dataclass(frozen=True, slots=True)
class Prediction:
    """A run's cached output for one clip: a score and a false-alarm count for each label."""

    run: str
    run_version: int
    key: str  # The hash of the run and the clip's audio.
    scores: tuple[float, ...]
    alarms: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class PredictionAlarm:
    """One of the false alarms that a `Prediction` counts."""

    run: str
    run_version: int
    key: str
    label_index: int
    start_s: float  # These two are from the start of the clip.
    end_s: float


@dataclass(frozen=True, slots=True)
class ShardColumns:
    dataset: str
    shard: str


@dataclass(frozen=True, slots=True)
class DetectionShard:
    """The settings with which `detect` scored one shard of clips."""

    key: str  # The hash of everything that affects its scores, except the audio.
    labels: tuple[str, ...]
    floor: float  # Every score at or above this was stored.
    scanned_at: datetime


@dataclass(frozen=True, slots=True)
class ScoredClip:
    """A clip whose segments `detect` scored, and the audio that it had at the time."""

    clip_id: str
    recording: str
    start_s: float
    end_s: float


@dataclass(frozen=True, slots=True)
class Detection:
    """One segment's score for one label."""

    clip_id: str
    start_s: float
    end_s: float
    core_start_s: float  # The core is the part of the segment that it contributes to an event.
    core_end_s: float
    label: str
    score: float
    threshold: float
    is_best: bool  # Whether no other label scored higher on this segment.


@dataclass(frozen=True, slots=True)
class StudyColumns:
    study: str
    pins: str  # The hash of its frozen inputs.


@dataclass(frozen=True, slots=True)
class StudyInfo:
    kind: str
    seeds: tuple[int, ...]
    conditions: tuple[str, ...]  # The first is the baseline.
    t_95: float | None  # Student's t for this many seeds, stored because SQL cannot compute it.
    is_audioset: bool
    simulated: bool


@dataclass(frozen=True, slots=True)
class StudyItem:
    item_id: str


@dataclass(frozen=True, slots=True)
class TrialColumns:
    condition: str
    level: float | None  # The padding, or the corruption rate.
    seed: int
