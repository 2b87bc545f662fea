"""Errors that are shown to the user without a traceback, each with its exit status."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches

FREE_SPACE_HINT = "Free some space, for instance with `earmark gc`, then run `earmark retry`."
INSTALL_DASK_HINT = (
    "machine.dask needs prefect-dask. Install earmark's extra, with `pip install '.[dask]'` in its "
    "folder, or remove the setting."
)


class EarmarkError(Exception):
    """A failure whose message names the cause and the fix."""

    exit_status = 1


class InputError(EarmarkError):
    """A mistake in a command, a setting or a file of the user's."""

    exit_status = 2


class AccessError(InputError):
    """A mistake in the cookies or the proxy. Once it is fixed, `retry` finishes the job."""


class BlockedError(EarmarkError):
    """The source refuses to serve us for now."""

    exit_status = 75


class TransientError(EarmarkError):
    """A temporary failure, which is worth retrying."""


class BusyError(EarmarkError):
    """Another process holds a lock that this one needs."""


class CacheDeletedError(EarmarkError):
    """A file in the cache was deleted after it was written and before it was read."""

    def __init__(self, message: str = "The cache was deleted while it was in use.") -> None:
        super().__init__(message)


class DiskFullError(EarmarkError):
    """There is no room for the next step, on the disk or in its budget."""


def as_user_error(error: BaseException) -> EarmarkError | None:
    """The user-facing form of an error, or None if it is unexpected and needs a traceback."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return DiskFullError(f"The disk is full. Nothing was lost. {FREE_SPACE_HINT}")
    if isinstance(error, PermissionError):
        return EarmarkError(f"No permission to use {error.filename}.")
    if isinstance(error, OSError) and error.errno == errno.EROFS:
        return EarmarkError(f"{error.filename} is on a disk that is read-only.")
    return error if isinstance(error, EarmarkError) else None


def did_you_mean(typed: str, known: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing when no known name is close."""
    close = get_close_matches(typed, list(known), n=1)
    return f' Did you mean "{close[0]}"?' if close else ""
