"""A dataset's files on disk: finding its audio and its metadata, and parsing their names."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from earmark.errors import InputError

_AUDIO = (
    "aac ac3 aif aifc aiff amr ape au bwf caf dts eac3 flac m4a m4b m4r mka mp2 mp3 mpc oga ogg "
    "opus rf64 snd sph spx tta voc w64 wav wave weba wma wv"
)
_VIDEO = "3g2 3gp asf avi flv m2ts m4v mkv mov mp4 mpeg mpg mts mxf ogv ts vob webm wmv"
AUDIO_SUFFIXES = frozenset(f".{suffix}" for suffix in f"{_AUDIO} {_VIDEO}".split())
FREESOUND_PREFIX = "freesound-"
ESC_NAME = re.compile(r"(?P<fold>[1-5])-(?P<recording>\d+)-[A-Z](-\d+)?")

_METADATA_FOLDERS = ("meta", "metadata")
_SYSTEM_FOLDERS = ("__MACOSX", "lost+found", "$RECYCLE.BIN", "System Volume Information", "@eaDir")


def audio_files(root: Path) -> list[Path]:
    """Every audio or video file under a folder, sorted, without hidden and system files."""
    return sorted((Path(*file) for file in walk_audio(root)), key=lambda path: path.parts)


def walk_audio(root: Path) -> Iterator[tuple[str, str]]:
    """The same files as (folder, name) strings, which are light enough for millions of them."""
    return ((folder, name) for folder, name in walk(root) if has_audio_suffix(name))


def has_audio_suffix(name: str) -> bool:
    return name[name.rfind(".") :].lower() in AUDIO_SUFFIXES


def walk(
    root: Path, on_error: Callable[[OSError], None] | None = None, without: Iterable[Path] = ()
) -> Iterator[tuple[str, str]]:
    """(folder, name) of every file but hidden and system files, and those under `without`.

    It follows symbolic links, except those that lead back to a folder that it is in.
    """
    visited = {*without, *root.resolve().parents}
    for folder, subfolders, names in os.walk(root, onerror=on_error or _raise, followlinks=True):
        visited.add(Path(folder).resolve())
        subfolders[:] = [
            name
            for name in sorted(subfolders)
            if not _is_junk(name) and Path(folder, name).resolve() not in visited
        ]
        yield from ((folder, name) for name in sorted(names) if not _is_junk(name))


def label_folders(root: Path) -> dict[str, list[Path]]:
    """The audio files by label, from a root that has one folder per label."""
    require_folder(root)
    by_label: dict[str, list[Path]] = {}
    for path in audio_files(root):
        if path.parent == root:
            raise InputError(f"{path} is in no label's folder. Move it into one, or out of {root}.")
        label = folder_label(path.relative_to(root).parts[0])
        by_label.setdefault(label, []).append(path)
    if not by_label:
        raise InputError(f"No audio files in {root}. It should hold one folder per label.")
    return by_label


def folder_label(folder: str) -> str:
    """The label that a folder stands for, without numbering: `001 - Dog bark` is `Dog bark`."""
    return re.sub(
        r"^[\s\ufeff\u200b\u2060\xad]*\d+[\s\u200b\u2060]+[-–—][\s\u200b\u2060]+(?=\S)", "", folder
    )


def group_from_name(path: Path) -> str | None:
    """The group of a file that has an ESC name, which includes its Freesound recording."""
    match = ESC_NAME.fullmatch(path.stem)
    return freesound_group(int(match["recording"])) if match else None


def freesound_group(sound_id: int) -> str:
    """ESC and UrbanSound8K were both cut from Freesound, in part from the same recordings."""
    return f"{FREESOUND_PREFIX}{sound_id}"


def require_folder(path: Path) -> None:
    if not path.is_dir():
        raise InputError(f"{path} is not a folder." if path.exists() else f"No folder {path}.")


def _is_junk(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def _raise(error: OSError) -> None:
    """`os.walk` would skip a folder that it may not read, and a label would vanish with it."""
    if isinstance(error, PermissionError):
        raise error


def find_metadata_file(path: Path, name: str) -> Path | None:
    """A dataset's metadata file, given that file, the dataset's folder, or the folder above."""
    if path.is_file():
        return path
    require_folder(path)
    for above in ("", "*/"):
        patterns = (f"{above}{folder}/{name}" for folder in (".", *_METADATA_FOLDERS))
        found = {file for pattern in patterns for file in path.glob(pattern) if file.is_file()}
        if found:
            return require_single(path, found)
    return None


def require_single(path: Path, found: set[Path]) -> Path:
    first, *others = sorted(found)
    if others:
        raise InputError(f"{path} holds both {first} and {others[0]}. Give one of them.")
    return first


def dataset_root(listed: Path) -> Path:
    """The dataset folder of a metadata file. Some mirrors keep that file beside the audio."""
    folder = listed.parent.resolve()
    return folder.parent if folder.name in _METADATA_FOLDERS else folder


class AudioByStem:
    """A dataset's audio files by stem, in any subfolder and with any suffix."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._files: dict[str, list[Path]] = defaultdict(list)
        for file in audio_files(root):
            self._files[file.stem].append(file)
        self.stems = set(self._files)

    def file(self, listed: Path) -> Path:
        """The file that best matches a listed relative path or, if none does, its expected path."""
        expected = self._root / listed

        def mismatch(file: Path) -> tuple[bool, ...]:
            return (
                not file.exists(),  # A broken symbolic link.
                file.parent != expected.parent,
                file.parent.name != expected.parent.name,
                file.suffix != expected.suffix,
            )

        return min(self._files.get(listed.stem, [expected]), key=mismatch)
