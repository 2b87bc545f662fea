"""Trained models, and their scores on test clips."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from earmark.workspace.rows.datasets import Split


@dataclass(frozen=True, slots=True)
class OfRun:
    run: str
    run_version: int


@dataclass(frozen=True, slots=True)
class Training:
    model: str
    seed: int
    recipe: str
    val_dataset: str
    val_version: int
    best_epoch: int
    left_out: int  # Training clips that shared audio with held-out ones.
    folder: str
    folds: str | None
    simulated: bool
    study: str | None
    condition: str | None
    created_at: datetime


@dataclass(frozen=True, slots=True)
class RunClip:
    clip_id: str
    split: Split
    item_id: str
    group_id: str
    recording: str


@dataclass(frozen=True, slots=True)
class RunPassage:
    """Audio that a run was trained on, by which its copies are known after the file is gone."""

    passage: str


@dataclass(frozen=True, slots=True)
class Epoch:
    epoch: int
    train_loss: float
    val_loss: float
    val_map: float
    seconds: float


@dataclass(frozen=True, slots=True)
class Evaluation:
    n_clips: int
    left_out: int  # Test clips that the run had been trained on.
    overlap: int  # The same, but kept because the folds are official.
    not_ready: int
    untested_labels: tuple[str, ...]  # The run's, with no positive test clip.
    unknown_labels: tuple[str, ...]  # The test clips', which the run cannot score.
    evaluated_at: datetime


@dataclass(frozen=True, slots=True)
class Score:
    clip_id: str
    label: str
    score: float
    positive: bool


@dataclass(frozen=True, slots=True)
class Metric:
    metric: Literal["ap", "auc", "map", "mauc", "accuracy"]
    label: str | None
    value: float
    n_clips: int


@dataclass(frozen=True, slots=True)
class Background:
    """A test clip with no label, on which false alarms were counted."""

    clip_id: str
    seconds: float


@dataclass(frozen=True, slots=True)
class Alarm:
    """An event that a run heard in a background test clip."""

    clip_id: str
    start_s: float
    end_s: float
    label: str
    score: float
