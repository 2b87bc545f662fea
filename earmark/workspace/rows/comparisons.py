"""Runs that were scored on the same test clips."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Truth = Literal["label", "human"]
Verdict = Literal["better", "worse", "cannot tell yet"]


@dataclass(frozen=True, slots=True)
class OfComparison:
    comparison: str


@dataclass(frozen=True, slots=True)
class Comparison:
    is_series: bool  # Versions of one run, each measured against the one before.
    is_trend: bool  # The series that stands for this run and dataset, and that the report charts.
    labels: tuple[str, ...]
    labels_left_out: tuple[str, ...]  # Of the test clips, but not known to every run.
    left_out: int  # Test clips that one of the runs was trained on.
    overlap: int  # The same, but kept because the folds are official.
    not_ready: int
    compared_at: datetime


@dataclass(frozen=True, slots=True)
class Standing:
    """One run's figures by one truth. An interval is None where there are too few groups."""

    run: str
    run_version: int
    position: int
    truth: Truth
    n_clips: int
    n_groups: int
    map: float
    map_low: float | None
    map_high: float | None
    change: float | None  # From the baseline: the previous of a series, otherwise the first.
    change_low: float | None
    change_high: float | None
    verdict: Verdict | None
    gain: float | None  # From the first.
    gain_low: float | None
    gain_high: float | None
    gain_verdict: Verdict | None
    false_alarms: int | None
    background_hours: float | None


@dataclass(frozen=True, slots=True)
class Mark:
    """What a run made of one clip, for each of its labels, so that it need not listen again."""

    run: str
    run_version: int
    key: str  # Of the run and the clip's audio.
    scores: tuple[float, ...]
    alarms: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class MarkAlarm:
    """One of the alarms that a `Mark` counts."""

    run: str
    run_version: int
    key: str
    label_index: int
    start_s: float  # These two are from the start of the clip.
    end_s: float
