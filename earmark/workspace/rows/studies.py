"""Grids of runs."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class OfStudy:
    study: str
    pins: str  # The key of its pinned inputs.


@dataclass(frozen=True, slots=True)
class StudyPlan:
    kind: str
    seeds: tuple[int, ...]
    conditions: tuple[str, ...]  # The first is the baseline.
    t_95: float | None  # Student's t for that many seeds, which SQL cannot work out.
    is_audioset: bool
    simulated: bool


@dataclass(frozen=True, slots=True)
class StudyItem:
    item_id: str


@dataclass(frozen=True, slots=True)
class Trial:
    condition: str
    level: float | None  # The padding, or the rate.
    seed: int
