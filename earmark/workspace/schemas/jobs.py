"""Rows of the job ledger: what was run in the workspace, and how it ended."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

JobStatus = Literal["running", "done", "failed", "blocked", "refused", "interrupted"]
"""`refused` means invalid input."""


@dataclass(frozen=True, slots=True)
class JobEvent:
    """The start or the end of one attempt at a job."""

    job: str
    attempt: str
    flow: str
    arguments: str
    settings: str
    night: date
    may_replace: bool
    started_at: datetime
    status: JobStatus
    error: str | None


@dataclass(frozen=True, slots=True)
class StageEvent:
    """The start or the end of one stage of an attempt."""

    job: str
    attempt: str
    stage: str
    dataset: str
    started_at: datetime
    status: JobStatus
    seconds: float | None
    error: str | None


@dataclass(frozen=True, slots=True)
class JobFileConfig:
    """The settings in earmark.toml when a job was submitted, before the command's options."""

    job: str
    settings: str


@dataclass(frozen=True, slots=True)
class Notification:
    """A message that was delivered. It is kept so that none is sent twice."""

    night: date
    subject: str  # The night's `JobStatus`, "nothing new" or "schedule stopped".
    sent_at: datetime


@dataclass(frozen=True, slots=True)
class Removal:
    """A tombstone. It stops a version's number being reused, and old jobs from recreating it."""

    kind: str
    name: str
    number: int
    was_latest: bool
    study: str | None
    removed_at: datetime
