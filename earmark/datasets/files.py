"""Audio files on disk: which count, and what their names and folders say about them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from earmark.errors import InputError

_AUDIO = (
    "aac ac3 aif aifc aiff amr ape au bwf caf dts eac3 flac m4a m4b m4r mka mp2 mp3 mpc oga ogg "
    "opus rf64 snd sph spx tta voc w64 wav wave weba wma wv"
)
_VIDEO = "3g2 3gp asf avi flv m2ts m4v mkv mov mp4 mpeg mpg mts mxf ogv ts vob webm wmv"
AUDIO_SUFFIXES = frozenset(f".{suffix}" for suffix in f"{_AUDIO} {_VIDEO}".split())
FREESOUND = "freesound-"
ESC_NAME = re.compile(r"(?P<fold>[1-5])-(?P<recording>\d+)-[A-Z](-\d+)?")


def audio_files(root: Path) -> list[Path]:
    """Every audio or video file under a folder, sorted, without what macOS and editors leave."""
    return sorted((Path(*file) for file in walk_audio(root)), key=lambda path: path.parts)


def walk_audio(root: Path) -> Iterator[tuple[str, str]]:
    """The same files as folder and name, which is light enough for millions of them."""
    return (
        (f, name) for f, name in walk(root) if name[name.rfind(".") :].lower() in AUDIO_SUFFIXES
    )


def walk(root: Path) -> Iterator[tuple[str, str]]:
    """The folder and name of every file, but for what macOS and editors leave."""
    visited = set()
    for folder, subfolders, names in os.walk(root, onerror=_raise, followlinks=True):
        visited.add(Path(folder).resolve())
        subfolders[:] = [
            name
            for name in sorted(subfolders)
            if not _is_junk(name) and Path(folder, name).resolve() not in visited
        ]
        yield from ((folder, name) for name in sorted(names) if not _is_junk(name))


def label_folders(root: Path) -> dict[str, list[Path]]:
    """The files of a folder per label."""
    require_folder(root)
    by_label: dict[str, list[Path]] = {}
    for path in audio_files(root):
        if path.parent == root:
            raise InputError(f"{path} is in no label's folder. Move it into one, or out of {root}.")
        label = label_of(path.relative_to(root).parts[0])
        by_label.setdefault(label, []).append(path)
    if not by_label:
        raise InputError(f"No audio files in {root}. It should hold one folder per label.")
    return by_label


def label_of(folder: str) -> str:
    """A numbered folder, `001 - Dog bark`, is `Dog bark`."""
    return re.sub(
        r"^[\s\ufeff\u200b\u2060\xad]*\d+[\s\u200b\u2060]+[-–—][\s\u200b\u2060]+(?=\S)", "", folder
    )


def recording_of(path: Path) -> str | None:
    """The source recording that a file is a take of, where its name says so, as ESC's do."""
    match = ESC_NAME.fullmatch(path.stem)
    return freesound_group(int(match["recording"])) if match else None


def freesound_group(sound_id: int) -> str:
    """ESC and UrbanSound8K were both cut from Freesound, in part from the same recordings."""
    return f"{FREESOUND}{sound_id}"


def require_folder(path: Path) -> None:
    if not path.is_dir():
        raise InputError(f"{path} is not a folder." if path.exists() else f"No folder {path}.")


def _is_junk(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "lost+found")


def _raise(error: OSError) -> None:
    """`os.walk` would skip a folder that it may not read, and a label would vanish with it."""
    if isinstance(error, PermissionError):
        raise error
