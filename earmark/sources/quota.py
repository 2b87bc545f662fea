"""Crawl quotas: how many more videos each label should get."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from earmark.workspace.crawl_settings import DEFAULT_LIMIT, CrawlSettings, preset_rules
from earmark.workspace.settings_file import with_options

_ASSUMED_DURATION_S = 60  # For a video whose length is not known until it arrives.
_QUOTA_FIELDS = {"preset", "limit", "hours", "nightly"}


@dataclass(frozen=True)
class RemainingQuota:
    """The videos and seconds that a label may still get. False once either is used up."""

    videos: float
    seconds: float

    def __bool__(self) -> bool:
        return self.videos > 0 and self.seconds > 0

    def after(self, duration_s: float | None) -> "RemainingQuota":
        """What remains after one more video of this duration."""
        return RemainingQuota(self.videos - 1, self.seconds - (duration_s or _ASSUMED_DURATION_S))


def crawl_settings_with(saved: CrawlSettings, **options: Any) -> CrawlSettings:
    """Override saved settings with a command's options. Any quota option clears the saved quota."""
    given = {name: value for name, value in options.items() if value is not None}
    cleared = dict.fromkeys(_QUOTA_FIELDS if _QUOTA_FIELDS & given.keys() else ())
    base = saved.model_copy(update=cleared | preset_rules(given.get("preset"), given))
    return with_options(base, **given)


def remaining_quota(
    settings: CrawlSettings, durations_s: Sequence[float | None], left_tonight: float = math.inf
) -> RemainingQuota:
    """The quota left for a label whose fetched and pending videos have these durations."""
    limit = settings.limit or (math.inf if settings.hours or settings.nightly else DEFAULT_LIMIT)
    seconds = (settings.hours or math.inf) * 3600 - sum(
        s or _ASSUMED_DURATION_S for s in durations_s
    )
    return RemainingQuota(min(limit - len(durations_s), left_tonight), seconds)


def nightly_shares(videos: int | None, labels: Sequence[str], night: date) -> dict[str, float]:
    """Divide a night's videos evenly among labels. The remainder rotates from night to night."""
    if videos is None:
        return dict.fromkeys(labels, math.inf)
    share, remainder = divmod(videos, len(labels))
    first = night.toordinal() * remainder
    return {
        label: share + ((index - first) % len(labels) < remainder)
        for index, label in enumerate(sorted(labels))
    }
