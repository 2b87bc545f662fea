"""What a failed request means. yt-dlp's failures differ only in their text."""

import re
from collections.abc import Iterable

from earmark.workspace.rows.sources import Outcome

UNEXPLAINED = "Video unavailable"
"""YouTube says this of dead videos, and now and then of live ones."""

# In order: a rate limit and a country ban both begin with "Video unavailable".
_SIGNS: tuple[tuple[Outcome, str], ...] = (
    ("blocked", r"try again later|not a bot|captcha|HTTP Error 429|API rate limit|IP is likely"),
    ("transient", r"HTTP Error (403|5\d\d)|timed out|did not get any data|more expected"),
    (
        "restricted",
        r"confirm your age|age.restricted|inappropriate for some users|in your country"
        r"|geo.?restrict|from your location|members.only|channel's members|Premium members"
        r"|registered users|requires payment|DRM protected|HTTP Error (401|451)",
    ),
    (
        "gone",
        r"private video|video is private|has been removed|was removed|removed by the uploader"
        r"|has been terminated|closed their|no longer available|copyright (claim|grounds)"
        r"|HTTP Error (404|410)",
    ),
    ("rejected", r"Unsupported URL|live event will begin|Premieres in"),
)


class Failure(Exception):
    def __init__(self, outcome: Outcome, reason: str, *, final: bool | None = None) -> None:
        super().__init__(reason)
        self.outcome, self.reason = outcome, reason
        self.final = outcome in ("gone", "restricted") if final is None else final


def classify(message: str, warnings: Iterable[str] = ()) -> Failure:
    """Text that matches nothing is transient: a live video must never be taken for dead."""
    failure = _read(message)
    if failure.outcome != "transient":
        return failure
    # Of an HTTP 429 from YouTube, yt-dlp only warns. Its error is that it found no player.
    return next((f for f in map(_read, warnings) if f.outcome == "blocked"), failure)


def _read(message: str) -> Failure:
    reason = " ".join(re.sub(r"^(ERROR: *)*(\[[\w:]+\] (\S*: )?)?", "", message).split())
    reason = re.sub(r"^.*: (?=Unable to download)", "", reason)  # A file's name, in any words.
    reason = re.split(r" \(caused by |;? please report this| Use --", reason)[0]
    without_links = re.sub(r"\w+://\S+", "", reason)
    for outcome, signs in _SIGNS:
        if re.search(signs, without_links.replace("’", "'"), re.IGNORECASE):
            return Failure(outcome, reason)
    if re.fullmatch(r"((video unavailable|this video is (un|not )available)\.* ?)+", reason, re.I):
        return Failure("transient", UNEXPLAINED)
    return Failure("transient", reason)
