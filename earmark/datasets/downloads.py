"""A published dataset as it unpacks: where its list is, and where the audio that the list names."""

from collections import defaultdict
from pathlib import Path

from earmark.datasets.files import audio_files, require_folder
from earmark.errors import InputError

_LIST_FOLDERS = ("meta", "metadata")


def find_list(path: Path, name: str) -> Path | None:
    """A download's list, given the list itself, the download, or the folder above that."""
    if path.is_file():
        return path
    require_folder(path)
    for above in ("", "*/"):
        patterns = (f"{above}{folder}/{name}" for folder in (".", *_LIST_FOLDERS))
        found = {file for pattern in patterns for file in path.glob(pattern) if file.is_file()}
        if found:
            return only_one(path, found)
    return None


def only_one(path: Path, found: set[Path]) -> Path:
    first, *others = sorted(found)
    if others:
        raise InputError(f"{path} holds both {first} and {others[0]}. Give one of them.")
    return first


def root_of(listed: Path) -> Path:
    """The download that a list is in. Some copies keep the list beside the audio."""
    folder = listed.parent.resolve()
    return folder.parent if folder.name in _LIST_FOLDERS else folder


class AudioByStem:
    """A download's audio, in any of its folders and with any suffix."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._files: dict[str, list[Path]] = defaultdict(list)
        for file in audio_files(root):
            self._files[file.stem].append(file)
        self.stems = set(self._files)

    def file(self, listed: Path) -> Path:
        """The copy most like the listed file. With none, the place where that file belongs."""
        expected = self._root / listed

        def unlikeness(file: Path) -> tuple[bool, ...]:
            return (
                not file.exists(),  # A link to nothing.
                file.parent != expected.parent,
                file.parent.name != expected.parent.name,
                file.suffix != expected.suffix,
            )

        return min(self._files.get(listed.stem, [expected]), key=unlikeness)
