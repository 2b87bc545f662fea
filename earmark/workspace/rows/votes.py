"""What listeners said."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True)
class Vote:
    """A rater's answer on a span of audio. It names no run, so it outlives retraining."""

    item_id: str
    start_s: float
    end_s: float
    label: str
    rater: str
    present: bool | None  # None takes the rater's last answer back.
    simulated: bool
    turn: int  # Orders one rater's answers, and does not trust the clock.
    voted_at: datetime


@dataclass(frozen=True, slots=True)
class ReviewRule:
    """What `review` last asked of its raters, for the views to judge by."""

    votes: int
    sample: int


@dataclass(frozen=True, slots=True)
class VoteQueue:
    """Where a person's vote was asked for. Only the blind sample's own are a fair sample."""

    turn: int
    queue: str
