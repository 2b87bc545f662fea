"""Rows about a user's answers on their own recordings, and the test that they make."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True)
class Answer:
    """Whether a label's sound is in a span of a recording. It belongs to all versions of a run."""

    answer_id: int  # They rise with time, as batches do.
    batch: int
    run: str
    recording: str  # The hash of the user's file.
    file: str
    start_s: float
    end_s: float
    label: str
    correct: bool
    adds_label: bool  # Whether the label is the user's own, which the run's dataset lacked.
    audio: str  # The copy of the span and its context, relative to the workspace.
    audio_start_s: float
    audio_end_s: float
    origin: str  # The file or folder that was given to `teach`, or "review".
    answered_at: datetime


@dataclass(frozen=True, slots=True)
class Retraction:
    answer_id: int
    taken_back_at: datetime


@dataclass(frozen=True, slots=True)
class AnswerScore:
    """The highest score in an answer's span, from a model that was not trained on that answer."""

    earlier_version: int | None  # The one that scored it, if not the one that it is stored with.
    answer_id: int
    span: str  # The hash of the answer's recording, times and label.
    score: float
    threshold: float
    is_learnt: bool | None = None  # Whether the model that was taught all answers gets it right.
