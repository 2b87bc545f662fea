"""Locks held by the operating system, so that each dies with its holder, even on `kill -9`."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from earmark.errors import BusyError


@contextmanager
def exclusive(path: Path, *, if_busy: str | None = None) -> Iterator[None]:
    """Wait for the lock or, given a message, raise `BusyError` at once when it is taken."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (fcntl.LOCK_NB if if_busy else 0))
        except BlockingIOError:
            raise BusyError(if_busy) from None
        yield


@contextmanager
def shared(path: Path) -> Iterator[None]:
    """Hold off `exclusive`. This works in a read-only workspace, and in one not yet made."""
    with (path if path.exists() else Path(os.devnull)).open() as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield


def is_held(path: Path) -> bool:
    """Whether a living process holds the lock exclusively."""
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False
