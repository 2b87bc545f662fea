"""How many more videos each label of a crawl should get."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from earmark.workspace.settings import DEFAULT_LIMIT, Crawl, preset_rules
from earmark.workspace.settings_file import with_options

_ASSUMED_S = 60  # For a video whose length is not known until it arrives.
_QUOTA = {"preset", "limit", "hours", "nightly"}


@dataclass(frozen=True)
class Allowance:
    videos: float
    seconds: float

    def __bool__(self) -> bool:
        return self.videos > 0 and self.seconds > 0

    def less(self, duration_s: float | None) -> "Allowance":
        return Allowance(self.videos - 1, self.seconds - (duration_s or _ASSUMED_S))


def rules_with(saved: Crawl, **options: Any) -> Crawl:
    """The settings under a command's options. A quota that is typed replaces the saved one."""
    given = {name: value for name, value in options.items() if value is not None}
    cleared = dict.fromkeys(_QUOTA if _QUOTA & given.keys() else ())
    base = saved.model_copy(update=cleared | preset_rules(given.get("preset"), given))
    return with_options(base, **given)


def allowance(
    rules: Crawl, durations_s: Sequence[float | None], left_tonight: float = math.inf
) -> Allowance:
    """What is left for a label that has, or is waiting for, videos of these lengths."""
    limit = rules.limit or (math.inf if rules.hours or rules.nightly else DEFAULT_LIMIT)
    seconds = (rules.hours or math.inf) * 3600 - sum(s or _ASSUMED_S for s in durations_s)
    return Allowance(min(limit - len(durations_s), left_tonight), seconds)


def nightly_shares(videos: int | None, labels: Sequence[str], night: date) -> dict[str, float]:
    """An even share for each label. What does not divide goes to each in turn, night by night."""
    if videos is None:
        return dict.fromkeys(labels, math.inf)
    each, spare = divmod(videos, len(labels))
    first = night.toordinal() * spare
    return {
        label: each + ((place - first) % len(labels) < spare)
        for place, label in enumerate(sorted(labels))
    }
