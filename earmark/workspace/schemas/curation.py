"""Rows about label quality: label-noise audits, cleaning, near-duplicates and annotators' votes."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal


@dataclass(frozen=True, slots=True)
class Audit:
    wrong_share: float  # The estimated noise rate of the training labels.
    curated_clips: int
    audited_at: datetime


@dataclass(frozen=True, slots=True)
class LabelIssue:
    """An audit's result for one label of one clip."""

    clip_id: str
    label: str
    suspicion: float  # The posterior probability that the label is wrong.
    better_label: str | None
    judged: bool  # False if the label has too few groups. It then gets the dataset's noise rate.


@dataclass(frozen=True, slots=True)
class LocalisedEvent:
    """A span of a long clip in which an audit located the clip's label, or any in background."""

    clip_id: str
    label: str
    start_s: float
    end_s: float


HEARD = "listeners heard it"
"""The `reason` of a decision for which annotators said that the sound is there."""


@dataclass(frozen=True, slots=True)
class CleaningDecision:
    """What `clean` did with one training label. A narrowed clip has one row per piece.

    A `cut` is a span that was taken out of a background clip, because it holds the label's sound.
    """

    clip_id: str  # In the parent dataset.
    label: str
    action: Literal["keep", "narrow", "drop", "cut"]
    reason: str
    decided_by: str
    suspicion: float | None
    piece_id: str | None = None
    start_s: float | None = None
    end_s: float | None = None


@dataclass(frozen=True, slots=True)
class FingerprintRow:
    passage: str  # The id of the fingerprinted span.
    recording: str
    start_s: float  # These two are from the start of the recording.
    end_s: float
    levels: bytes


@dataclass(frozen=True, slots=True)
class FingerprintKey:
    """An entry in the inverted index that finds candidate duplicates."""

    passage: str
    frame: int
    key: int


@dataclass(frozen=True, slots=True)
class Duplicate:
    """Two fingerprinted spans that are near-duplicates."""

    passage: str
    other: str
    shift_s: float  # How much later the same sound comes in the other span's recording.
    likeness: float  # Their similarity.


@dataclass(frozen=True, slots=True)
class Vote:
    """An annotator's vote on a span of audio. It names no run, so it outlasts retraining."""

    item_id: str
    start_s: float
    end_s: float
    label: str
    rater: str
    present: bool | None  # None withdraws the annotator's last answer.
    simulated: bool
    turn: int  # A sequence number, so that the order does not depend on the clock.
    voted_at: datetime


@dataclass(frozen=True, slots=True)
class VoteQueue:
    """The review queue that asked for a vote. Only votes from the blind sample are unbiased."""

    turn: int
    queue: str


@dataclass(frozen=True, slots=True)
class ReviewRule:
    """The options that `review` last ran with, which the views need too."""

    votes: int  # Needed to settle a question.
    sample: int  # Clips per label in the blind sample.
