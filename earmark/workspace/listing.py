"""Which of many files are there. Listing a folder once is far quicker than asking for each file."""

import os
from contextlib import suppress
from pathlib import Path


class Listing:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._names: dict[str, set[str]] = {}

    def has(self, file: str) -> bool:
        """Whether a file, relative to the root, was there when its folder was first asked about."""
        folder, _, name = file.rpartition("/")
        if folder not in self._names:
            self._names[folder] = self._files_in(self._root / folder)
        return name in self._names[folder]

    @staticmethod
    def _files_in(folder: Path) -> set[str]:
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
            return {entry.name for entry in entries if entry.is_file()}
        return set()
