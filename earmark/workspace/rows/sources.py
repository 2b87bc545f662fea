"""What was searched for, found and fetched."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

Outcome = Literal["ok", "gone", "restricted", "transient", "blocked", "rejected"]


@dataclass(frozen=True, slots=True)
class Search:
    dataset: str
    recipe_key: str
    label: str
    query: str
    night: date
    searched_at: datetime
    results: int
    exhausted: bool


@dataclass(frozen=True, slots=True)
class Hit:
    dataset: str
    recipe_key: str
    label: str
    query: str
    night: date
    found_at: datetime
    rank: int
    item_id: str
    source: str
    url: str
    title: str | None
    uploader: str | None
    licence: str | None
    duration_s: float | None
    skipped: str | None  # Why the crawl passed it over.
    yt_dlp_version: str


@dataclass(frozen=True, slots=True)
class Fetch:
    item_id: str
    source: str
    attempt: int  # Counts from 1 for each item, and does not trust the clock.
    night: date
    attempted_at: datetime
    outcome: Outcome
    reason: str | None
    final: bool  # Whether only the user can ask for another attempt.
    access: str = ""  # Changes when the cookies or the proxy do, and reveals neither.
    path: str | None = None
    bytes: int | None = None
    sha256: str | None = None
    duration_s: float | None = None
    channel: int | None = None
    licence: str | None = None
