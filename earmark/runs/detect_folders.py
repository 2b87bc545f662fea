"""Detecting events in many recordings: finding them, continuing after a stop, and storing them."""

import hashlib
import json
import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import cached_property
from pathlib import Path

from earmark import sql
from earmark.audio.clock_time import RecorderInfo, TimeSource, UnknownTimeError, in_zone, time_after
from earmark.audio.decode import SAMPLE_RATE, UnreadableAudioError, open_audio
from earmark.audio.verify import SilentAudioError
from earmark.datasets.files import has_audio_suffix, walk
from earmark.errors import DiskFullError, as_user_error
from earmark.progress import pluralise, progress
from earmark.runs.catalog import SCORING_VERSION
from earmark.runs.detect_files import display_name, scan_file
from earmark.runs.event_formats import RavenAudio
from earmark.runs.event_log import Event, EventLog, RunInUse, Scan
from earmark.workspace import WorkspaceDir, database
from earmark.workspace.keys import key_of

log = logging.getLogger(__name__)

_MODEL_SUFFIXES = (".json", ".safetensors", ".onnx")
_HEADER_BYTES = 4096
_SILENT = "is silent"


@dataclass(frozen=True)
class FileEvents:
    duration_s: float
    events: list[Event]
    note: str | None = None  # What is wrong with a file that could still be read.

    @property
    def is_silent(self) -> bool:
        return self.note == _SILENT


@dataclass(frozen=True)
class Recording:
    """A file that has been scored."""

    file: str
    found: FileEvents
    sha256: str | None  # None if results are not being kept.
    info: RecorderInfo
    start: datetime | None  # On the local clock, and naive if its zone is unknown.
    why_no_start: str | None

    @property
    def name(self) -> str:
        return display_name(self.file)

    @property
    def states_time(self) -> bool:
        return bool(self.info.name.time or self.info.name.problem or self.info.metadata.time)

    def rows(self, base: Path | None = None) -> Iterator[dict[str, object]]:
        """Its events. Given `base`, a file below it is named from there, and any other in full."""
        name = self.name
        if base:
            path, base = _absolute(self.file), base.resolve()
            name = display_name(str(path.relative_to(base) if path.is_relative_to(base) else path))
        for event in self.found.events:
            at = self.start and time_after(self.start, event.start_s)
            clock_time = at and at.isoformat(timespec="milliseconds")
            yield {"clip_id": name, **event._asdict(), "clock_time": clock_time}

    def raven_audio(self, channel: int | None) -> RavenAudio:
        path, rate = _absolute(self.file), SAMPLE_RATE
        if self.found.events:
            with suppress(UnreadableAudioError, OSError), open_audio(path) as audio:
                rate = min(rate, audio.rate)
        return RavenAudio(display_name(str(path)), self.found.duration_s, rate / 2, channel or 1)


@dataclass(frozen=True)
class Scorer:
    """All that a file's events and their times depend on, besides the file."""

    run_folder: Path
    thresholds: Sequence[float]
    channel: int | None
    device: str
    zone: tzinfo | None = None
    time_from: TimeSource | None = None

    @cached_property
    def key(self) -> str:
        """Clock times are left out: they are read again each time, which needs no scoring."""
        model = sorted(f for f in self.run_folder.glob("[!.]*") if f.suffix in _MODEL_SUFFIXES)
        digests = list(map(_sha256, model))
        return key_of(SCORING_VERSION, digests, self.thresholds, self.channel)

    def score(self, file: str) -> FileEvents:
        try:
            scanned = scan_file(file, self.run_folder, self.thresholds, self.channel, self.device)
        except SilentAudioError:  # Its time was listened to all the same.
            with open_audio(Path(file)) as audio:
                return FileEvents(sum(map(len, audio.blocks)) / audio.rate, [], _SILENT)
        used = f"{scanned.damage}. The {scanned.duration_s:.1f} s that can be read are used"
        return FileEvents(scanned.duration_s, scanned.found, scanned.damage and used)

    def with_start(self, file: str, found: FileEvents, sha256: str | None) -> Recording:
        info = RecorderInfo.read(Path(file))
        try:
            start = in_zone(info.start(self.time_from), self.zone)
        except UnknownTimeError as reason:
            return Recording(file, found, sha256, info, None, str(reason))
        return Recording(file, found, sha256, info, start, None)


class ResultCache:
    """Each scored file's events, appended as a line of JSON, so that a kill loses one file's work.

    A file is known by its stamp, which is quick to take, or else by the hash of its content.
    """

    def __init__(self, workspace: WorkspaceDir, scorer: Scorer) -> None:
        user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "earmark"
        # The work that was done before there was a workspace still counts.
        folders = [user_cache, workspace.cache] if workspace.exists else [user_cache]
        paths = [folder / "folders" / f"{scorer.key}.jsonl" for folder in folders]
        self._path: Path | None = paths[-1]
        self.sha256_by_stamp: dict[str, str] = {}
        self.by_sha256: dict[str, FileEvents] = {}
        for path in paths:
            with suppress(OSError), path.open("rb") as lines:
                for line in lines:
                    with suppress(ValueError, TypeError):  # A kill cut it short.
                        stamp, sha256, duration_s, note, events = json.loads(line)
                        found = FileEvents(duration_s, [Event(*each) for each in events], note)
                        self.sha256_by_stamp[stamp], self.by_sha256[sha256] = sha256, found

    def add(self, stamp: str, sha256: str, found: FileEvents) -> None:
        self.sha256_by_stamp[stamp], self.by_sha256[sha256] = sha256, found
        if not self._path:
            return
        line = json.dumps([stamp, sha256, found.duration_s, found.note, found.events])
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab", buffering=0) as file:
                file.write(f"\n{line}".encode())  # The break comes first, to end a line cut short.
        except OSError as error:
            log.warning("Progress cannot be saved in %s: %s.", self._path.parent, error.strerror)
            self._path = None


class FileLog(EventLog):
    """Stores each file's events, unless they are stored already."""

    def __init__(
        self, workspace: WorkspaceDir, run: RunInUse, scorer: Scorer, station: str | None
    ) -> None:
        super().__init__(workspace, run)
        self._workspace, self._station, self._key = workspace, station, [run.key, scorer.key]
        self._stored = {row["key"] for row in database.rows(workspace, sql.query("monitored_keys"))}
        self._contents: set[str] = set()
        self.n_new = self.n_copies = 0

    def add(self, recording: Recording, folder: Path) -> None:
        """`folder` names the station, if neither the user nor the recorder does."""
        named, stated = recording.info.name, recording.info.metadata
        source = display_name(self._workspace.stored_path(_absolute(recording.file)))
        # Two silent files are alike but for their names. Two cards may be mounted at one path.
        content_key = key_of(recording.sha256, stated.time or named.time)
        location_key = key_of(source, stated.time, stated.recorder, self._station)
        if content_key in self._contents:
            self.n_copies += 1
            return
        self._contents.add(content_key)
        station = display_name(self._station or recording.info.recorder or folder.name)
        start = recording.start
        key = key_of(self._key, content_key, location_key, station, start, start and start.tzname())
        if key not in self._stored:
            scan = Scan(station, source, content_key, location_key, key)
            self.add_file(scan, start, recording.found.duration_s, recording.found.events)
            self.n_new += 1


def has_folder(inputs: Sequence[str]) -> bool:
    return any(map(os.path.isdir, inputs))


def find_recordings(inputs: Sequence[str], workspace: WorkspaceDir) -> dict[str, Path]:
    """Each named file, and each audio or video file below a named folder, with that folder."""
    found: dict[str, Path] = {}
    for given in inputs:
        if os.path.isdir(given):  # noqa: PTH112
            found = dict.fromkeys(_audio_below(given, workspace), Path(given).resolve()) | found
        else:
            found.setdefault(given, Path(os.path.realpath(Path(given).parent)))
    if not has_folder(inputs):
        return found
    # However many links and folders lead to a file, it is scored once, under its own name.
    links_last = sorted(found, key=os.path.islink)
    distinct = {os.path.realpath(file): file for file in reversed(links_last)}.values()
    return {file: found[file] for file in sorted(distinct, key=lambda file: file.split(os.sep))}  # noqa: PTH206


def score_recordings(
    files: Sequence[str], scorer: Scorer, cache: ResultCache | None
) -> Iterator[Recording]:
    """Score each file that is not in the cache. One that cannot be read is named and left out."""
    stamps = {file: _stamp(file) if cache else None for file in files}
    done = cache.sha256_by_stamp if cache else {}
    sizes = {file: _size(file) for file in files if stamps[file] not in done}
    what = f"{len(sizes):,} files" if len(sizes) != 1 else display_name(next(iter(sizes)))
    if n_done := len(files) - len(sizes):
        log.info("Already scored: %s of %s.", n_done, pluralise(len(files), "file[s]"))
    bar = (
        progress(f"Detecting events in {what}", sum(sizes.values()))
        if sizes
        else nullcontext(lambda _: None)
    )
    with bar as advance:
        for file in files:
            try:
                recording = scorer.with_start(file, *_events_of(file, stamps[file], scorer, cache))
            except UnreadableAudioError as reason:
                log.warning("%s %s.", display_name(file), reason)
            except OSError as error:
                is_of_this_file = not error.filename or Path(file).name in str(error.filename)
                if not is_of_this_file or isinstance(as_user_error(error), DiskFullError):
                    raise
                log.warning("%s cannot be read: %s.", display_name(file), error.strerror or error)
            else:
                if recording.found.note:
                    log.warning("%s %s.", recording.name, recording.found.note)
                yield recording
            advance(sizes.get(file, 0))


def _audio_below(folder: str, workspace: WorkspaceDir) -> list[str]:
    def name_it(error: OSError) -> None:
        log.warning("%s cannot be read: %s.", display_name(error.filename), error.strerror)

    files, others = [], Counter[str]()
    for parent, name in walk(Path(folder), name_it, without=[workspace.root]):
        if has_audio_suffix(name):
            files.append(str(Path(parent, name)))
        else:
            others[display_name(Path(name).suffix.lower()) or "no suffix"] += 1
    if others:
        kinds = ", ".join(suffix for suffix, _ in others.most_common(5))
        passed = pluralise(others.total(), "file[s] that [is|are] not audio or video")
        log.info("%s: skipped %s (%s).", display_name(folder), passed, kinds)
    return files


def _events_of(
    file: str, stamp: str | None, scorer: Scorer, cache: ResultCache | None
) -> tuple[FileEvents, str | None]:
    """A file's events, and its hash if they are kept."""
    if not (cache and stamp):
        return scorer.score(file), None
    if not (sha256 := cache.sha256_by_stamp.get(stamp)):
        sha256 = _sha256(Path(file))
        cache.add(stamp, sha256, cache.by_sha256.get(sha256) or scorer.score(file))
    return cache.by_sha256[sha256], sha256


def _stamp(file: str) -> str | None:
    """What changes when a file does, or None if it cannot be read.

    Two recorders on one schedule write the same names, sizes and dates, so the header counts too.
    """
    path = Path(file).absolute()
    with suppress(OSError):
        if path.is_file():
            with path.open("rb", buffering=0) as opened:
                stat, header = path.stat(), hashlib.sha256(opened.read(_HEADER_BYTES)).hexdigest()
            return key_of(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, header)
    return None


def _absolute(file: str) -> Path:
    """A link to a file keeps its own name, which may hold the clock time."""
    return Path(file).parent.resolve() / Path(file).name


def _size(file: str) -> int:
    with suppress(OSError):
        return Path(file).stat().st_size
    return 0


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
