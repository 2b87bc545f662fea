"""What was asked of the workspace, and how it went."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

Status = Literal["running", "done", "failed", "blocked", "refused", "interrupted"]


@dataclass(frozen=True, slots=True)
class JobEvent:
    job: str
    attempt: str
    flow: str
    arguments: str
    settings: str
    night: date
    may_replace: bool
    started_at: datetime
    status: Status
    error: str | None


@dataclass(frozen=True, slots=True)
class StageEvent:
    job: str
    attempt: str
    stage: str
    dataset: str
    started_at: datetime
    status: Status
    seconds: float | None
    error: str | None


@dataclass(frozen=True, slots=True)
class FilePlan:
    """What earmark.toml said when a job was asked for, before the command's options."""

    job: str
    settings: str


@dataclass(frozen=True, slots=True)
class Removal:
    """Keeps a version's number from being used again, and old jobs from bringing it back."""

    kind: str
    name: str
    number: int
    was_latest: bool
    study: str | None
    removed_at: datetime
