"""The failures that earmark explains in a line or two, each with its exit status."""

from collections.abc import Iterable
from difflib import get_close_matches


class EarmarkError(Exception):
    """A failure whose message names the cause and the fix. Retrying at once cannot help."""

    exit_status = 1


class InputError(EarmarkError):
    """A mistake in a command, a setting or a file of the user's."""

    exit_status = 2


class BlockedError(EarmarkError):
    """The source refuses to serve us for now."""

    exit_status = 75


def did_you_mean(typed: str, known: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing when no known name is close."""
    close = get_close_matches(typed, list(known), n=1)
    return f' Did you mean "{close[0]}"?' if close else ""
