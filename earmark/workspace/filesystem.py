"""File-system primitives: atomic writes, and quick existence checks on many files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

TMP_SUFFIX = ".unfinished"


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, then fsync that file and rename it to `path`.

    After a crash, `path` has either all of the new content or none of it.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    tmp = path.with_name(f"{uuid4().hex}{TMP_SUFFIX}")
    try:
        yield tmp
        fsync(tmp)
        tmp.replace(path)
        fsync(path.parent)
    finally:
        tmp.unlink(missing_ok=True)


def fsync(path: Path) -> None:
    """Flush a file, or a directory's entries, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class DirCache:
    """Cached directory listings. One scan is far quicker than a `stat` of each file."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._names: dict[str, set[str]] = {}

    def has(self, file: str) -> bool:
        """Whether a file, relative to the root, existed when its directory was first scanned."""
        directory, _, name = file.rpartition("/")
        if directory not in self._names:
            self._names[directory] = self._scan(self._root / directory)
        return name in self._names[directory]

    @staticmethod
    def _scan(directory: Path) -> set[str]:
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(directory) as entries:
            return {entry.name for entry in entries if entry.is_file()}
        return set()
