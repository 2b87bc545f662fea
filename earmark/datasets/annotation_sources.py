"""Resolving the audio that an annotation names: a file, a URL, a YouTube id or a stored clip."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Final
from unicodedata import normalize

from earmark import sql
from earmark.datasets import track_index
from earmark.datasets.csv_cells import BadRow
from earmark.datasets.files import AUDIO_SUFFIXES, group_from_name
from earmark.datasets.manifest import local_clip
from earmark.errors import InputError
from earmark.sources.source import BadAddress
from earmark.sources.urls import item_at
from earmark.workspace import WorkspaceDir, database
from earmark.workspace.schemas import from_arrow
from earmark.workspace.schemas.datasets import Clip

_UNICODE_FORMS: Final = ("NFC", "NFD")
# A file's stem, not a YouTube id: words and numbers, with a last character that no id can have,
# since its 11 characters encode only 64 bits.
_FILE_STEM = re.compile(
    r"(?=.*((?i:[aeiou][^\W\daeiou]|[a-z]\d)|\d[_-]\d))"
    r"([A-Z]?[a-z]{3,}+|[A-Z]{2,}+|\d++|[_-])+(?<![AEIMQUYcgkosw048])"
)
_TRACK_SUFFIX = re.compile(
    r"(?i)([._ -]labels?|(\.Table\.\d+)?\.selections|\.BirdNET\.(selection\.table|results))?\.\w+$"
)


class AudioResolver:
    """Resolves the source cells of the annotation files in one folder to unlabelled clips."""

    def __init__(
        self, folder: Path, workspace: WorkspaceDir | None, clip_ids: Callable[[], Iterable[str]]
    ) -> None:
        self._folder, self._workspace = folder, workspace
        self._clip_ids = clip_ids  # The ids that may be asked for, to look up in one query.
        self._files_by_stem = cache(_audio_by_stem)

    def item(self, source: str) -> Clip:
        """A whole file, relative to the annotations' folder, or a whole URL or video."""
        if not source:
            raise BadRow("source is empty")
        if file := _file_in(self._folder, source):
            return file
        try:
            item = item_at(source)
        except BadAddress as error:
            raise BadRow(str(error)) from None
        if item is None or item.id == source != item.url:
            if files := self._files_by_stem(self._folder).get(source):
                video = f", or for a video https://youtu.be/{source}" if item else ""
                raise BadRow(f'"{source}" lacks its suffix. Write {files[0]}{video}')
            if item is None or _FILE_STEM.fullmatch(source):
                neither = f'"{source}" is neither a URL nor a YouTube id'
                raise BadRow(f"no file {self._folder / source}, and {neither}")
        return Clip(item.id, item.id, item.source, (), item.id, url=item.url)

    def file(self, name: str) -> Clip | None:
        """A file relative to that folder or, as `detect` writes them, to the working directory."""
        beside, here = (_file_in(folder, name) for folder in (self._folder, Path()))
        if beside and here and not Path(beside.item_id).samefile(here.item_id):
            raise BadRow(
                f'"{name}" may be {beside.path} or {here.path}. Move the manifest to the folder '
                "that its names start from, and run this command there"
            )
        return beside or here

    def file_only(self, name: str) -> Clip:
        if not (file := self.file(name)):
            raise BadRow(f"no file {self._folder / name}" if name else "file is empty")
        return file

    def file_or_item(self, name: str) -> Clip:
        return self.file(name) or self.item(name)

    def clip_or_item(self, name: str) -> Clip:
        return self._clip(track_index.digest(name), name) or self.item(name)

    def file_or_clip(self, name: str) -> Clip:
        return self.file(name) or self.clip_or_item(name)

    def for_track(self, track: Path) -> Clip:
        """The audio of a label track, which has no source column."""
        stem = _TRACK_SUFFIX.sub("", track.name)
        entry = self._index.get(track.name, track_index.TrackEntry())
        try:
            clip = (
                (entry.clip and self._clip(entry.clip, stem))
                or (entry.file and _file_in(self._folder, entry.file))
                or self._named_after(stem)
            )
        except BadRow as error:
            raise InputError(f"{track}: {error}.") from None
        if not clip:
            raise InputError(
                f'{track} names no audio, and no audio file "{stem}" is beside it or in the '
                "working directory. Give it a column titled source, or put it beside its audio, "
                "named as in yard.wav.labels.txt."
            )
        return clip

    def _named_after(self, stem: str) -> Clip | None:
        for folder in (self._folder, Path()):
            names = self._files_by_stem(folder).get(stem, [stem])
            if names[1:]:
                raise BadRow(
                    f"its audio may be {names[0]} or {names[1]}. "
                    f"Name it after one, as in {names[0]}.labels.txt"
                )
            if file := _file_in(folder, names[0]):
                return file
        return None

    def _clip(self, digest: str, name: str) -> Clip | None:
        clips = self._scored_clips.get(digest, [])
        if len({clip.item_id for clip in clips}) > 1:
            raise BadRow(
                f'the clip "{name}" is other audio in each of several datasets. '
                "Give its file or link in a column titled source"
            )
        return clips[0] if clips else None

    @cached_property
    def _index(self) -> dict[str, track_index.TrackEntry]:
        return track_index.read(self._folder)

    @cached_property
    def _scored_clips(self) -> dict[str, list[Clip]]:
        """The clips that `detect` has scored, by the digests of their ids."""
        found: dict[str, list[Clip]] = defaultdict(list)
        if self._workspace:
            digests = [*map(track_index.digest, set(self._clip_ids()))]
            digests += [entry.clip for entry in self._index.values() if entry.clip]
            table = database.query(
                self._workspace, sql.query("scored_clips_by_digest"), digests=digests
            )
            for clip in from_arrow(Clip, table):
                unlabelled = replace(clip, labels=(), split=None, pad_s=0.0, parent_clip_id=None)
                # A file that was cut for one span cannot stand for another.
                resolved = (
                    unlabelled
                    if clip.is_cut is False
                    else replace(unlabelled, path=None, is_cut=False)
                )
                found[track_index.digest(clip.clip_id)].append(resolved)
        return found


def _file_in(folder: Path, name: str) -> Clip | None:
    # Windows writes backslashes, and macOS decomposes accented letters.
    slashed = name.replace("\\", "/")
    for spelling in dict.fromkeys(
        [name, slashed, *(normalize(f, slashed) for f in _UNICODE_FORMS)]
    ):
        file = folder / os.path.expanduser(spelling)  # noqa: PTH111, which raises on "~draft.wav"
        if os.path.isfile(file):  # noqa: PTH113, which raises on a long URL
            return local_clip(Path(spelling).as_posix(), file, (), group_from_name(file))
    return None


def _audio_by_stem(folder: Path) -> dict[str, list[str]]:
    names = defaultdict(list)
    for file in sorted(folder.glob("*")):
        if file.suffix.lower() in AUDIO_SUFFIXES:
            names[file.stem].append(file.name)
    return names
