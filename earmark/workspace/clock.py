"""The only source of the time of day, so that tests can simulate a month of nightly runs."""

from contextlib import suppress
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo, available_timezones


def now() -> datetime:
    return datetime.now(UTC)


def today(timezone: str) -> date:
    return now().astimezone(ZoneInfo(timezone)).date()


def local_timezone() -> str:
    """The name of this machine's time zone, or UTC if it has none."""
    from tzlocal import get_localzone_name

    with suppress(LookupError, ValueError):
        if (name := get_localzone_name()) in available_timezones():
            return name
    return "UTC"
