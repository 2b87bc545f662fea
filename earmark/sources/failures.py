"""Classify a failed request by its message, which is all that yt-dlp's errors differ in."""

import re
from collections.abc import Iterable

from earmark.workspace.schemas.datasets import FetchOutcome

BARE_UNAVAILABLE = "Video unavailable"
"""YouTube's message with no reason given. Usually the video is gone, but sometimes it is not."""
TOO_LONG, TOO_LARGE = "longer than fetch.max_s", "larger than fetch.max_mb"

# The first match wins: a rate limit and a country ban both begin with "Video unavailable".
_PATTERNS: tuple[tuple[FetchOutcome, str], ...] = (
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

_UPGRADE = (
    "Upgrade it with `pip install -U 'yt-dlp[default,deno]'`. If that does not help, "
    "set fetch.extractor_args as its issue tracker advises."
)
_REMEDIES = (
    (r"cookies are no longer valid", "Export your cookies again, to the file in fetch.cookies."),
    (r"JavaScript runtime could", "Install one with `pip install -U 'yt-dlp[default,deno]'`."),
    (r"(challenge|signature) solving failed|sig(nature)? extraction failed", _UPGRADE),
    (r"SABR|PO Token|DRM protected", _UPGRADE),
)


class Failure(Exception):
    """A failed request. If it is `final`, the item is not tried again by default.

    It is `in_audio` if the item's page answered, and the transfer or the verification failed.
    """

    def __init__(
        self,
        outcome: FetchOutcome,
        reason: str,
        *,
        final: bool | None = None,
        in_audio: bool = False,
    ) -> None:
        super().__init__(reason)
        self.outcome, self.reason, self.in_audio = outcome, reason, in_audio
        self.final = outcome in ("gone", "restricted") if final is None else final

    @property
    def is_over_cap(self) -> bool:
        """Whether the source offered the item, and our own limit refused it."""
        return self.reason in (TOO_LONG, TOO_LARGE)


def classify(message: str, warnings: Iterable[str] = ()) -> Failure:
    """An unrecognised message is transient, so that a working video is never marked gone."""
    failure = _classify_message(message)
    if failure.outcome != "transient":
        return failure
    # yt-dlp reports YouTube's HTTP 429 only as a warning, then fails for lack of a player.
    return next((f for f in map(_classify_message, warnings) if f.outcome == "blocked"), failure)


def remedy_for(warning: str) -> str | None:
    """What to do about a warning of yt-dlp's that names a fault of the whole connection."""
    return next((fix for sign, fix in _REMEDIES if re.search(sign, warning, re.IGNORECASE)), None)


def _classify_message(message: str) -> Failure:
    reason = " ".join(re.sub(r"^(ERROR: *)*(\[[\w:]+\] (\S*: )?)?", "", message).split())
    reason = re.sub(r"^.*: (?=Unable to download)", "", reason)  # Drop the file's name.
    reason = re.split(r" \(caused by |;? please report this| Use --", reason)[0]
    without_links = re.sub(r"\w+://\S+", "", reason)
    for outcome, pattern in _PATTERNS:
        if re.search(pattern, without_links.replace("’", "'"), re.IGNORECASE):
            return Failure(outcome, reason)
    if re.fullmatch(r"((video unavailable|this video is (un|not )available)\.* ?)+", reason, re.I):
        return Failure("transient", BARE_UNAVAILABLE)
    return Failure("transient", reason)
