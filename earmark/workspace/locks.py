"""File locks (`flock`). The kernel releases one when its process ends, even on `kill -9`."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from earmark.errors import BusyError


@contextmanager
def exclusive(path: Path, *, if_busy: str | None = None) -> Iterator[None]:
    """Wait for the lock. With `if_busy`, raise `BusyError` with that message instead of waiting."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (fcntl.LOCK_NB if if_busy else 0))
        except BlockingIOError:
            raise BusyError(if_busy) from None
        yield


@contextmanager
def shared(path: Path) -> Iterator[None]:
    """Block `exclusive`. Creates no file, so it works in a read-only or missing workspace."""
    with (path if path.exists() else Path(os.devnull)).open() as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield


def is_held(path: Path) -> bool:
    """Whether a running process holds the lock exclusively."""
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False
