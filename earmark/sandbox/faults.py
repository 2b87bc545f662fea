"""Fault injection: the ways in which the sandbox's requests can be made to fail."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from random import Random
from typing import Literal

from earmark.errors import InputError, did_you_mean

_ON_ANY_ROUTE = ("429", "5xx", "stall")
_KINDS_BY_ROUTE = {
    "watch": (*_ON_ANY_ROUTE, "bot", "later", "unavailable"),
    "media": (*_ON_ANY_ROUTE, "403", "cut", "short", "html"),
}
KINDS = tuple(dict.fromkeys(kind for kinds in _KINDS_BY_ROUTE.values() for kind in kinds))
Outage = Literal["404", "404-all", "drm", "unavailable", "outdated"]


@dataclass(frozen=True)
class Faults:
    rate: float = 0
    """The share of requests that fail, among those that one of `kinds` can happen to."""
    kinds: tuple[str, ...] = KINDS
    block_after: int | None = None
    """Once the site has had this many requests, every later one gets a 429."""
    stall_s: float = 30
    latency_s: float = 0
    outage: Outage | None = None
    """Every video fails in this way, as if the fault were its own. "404-all" fails searches too."""
    always_429: Collection[str] = ()
    """The ids of videos whose page always gets a 429."""
    search_ends: Mapping[str, int] = field(default_factory=dict)
    """For a label, the number of results after which each search for it ends."""

    def __post_init__(self) -> None:
        if not 0 <= self.rate <= 1:
            raise InputError(f"The failure rate must be a share from 0 to 1, not {self.rate}.")
        for name in ("block_after", "stall_s", "latency_s"):
            if (getattr(self, name) or 0) < 0:
                raise InputError(f"{name} must be 0 or more, not {getattr(self, name)}.")
        for kind in self.kinds:
            if kind not in KINDS:
                hint = did_you_mean(kind, KINDS) or f" Choose from {', '.join(KINDS)}."
                raise InputError(f'No fault "{kind}".{hint}')

    def draw(self, route: str, rng: Random) -> str | None:
        """The fault for one request, if it gets one."""
        possible = [
            kind for kind in _KINDS_BY_ROUTE.get(route, _ON_ANY_ROUTE) if kind in self.kinds
        ]
        return rng.choice(possible) if possible and rng.random() < self.rate else None
