"""Validate the audio files that clips are read from, when they are new or have changed.

The user's own are read in place, so they can move or change after an import. A download is checked
as it arrives, and once more here if format 1 fetched it.
"""

import logging
import math
import os
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from earmark import sql
from earmark.audio.decode import AudioStream, UnreadableAudioError
from earmark.audio.drafts import Drafts
from earmark.audio.feature_cache import Block, write_shard
from earmark.audio.resample import Recording
from earmark.audio.verify import AudioInfo, DecodingRows, is_same_length, verify
from earmark.datasets import catalog
from earmark.progress import ProgressCallback, inflect, pluralise, progress
from earmark.sources import ledger
from earmark.workspace import WorkspaceDir, clock, database
from earmark.workspace.schemas.datasets import DecodeInfo, FileCheck, ResolvedClip
from earmark.workspace.versions import Version

log = logging.getLogger(__name__)

_Stamp = tuple[int | None, int | None]
_Verdict = tuple[AudioInfo | None, str | None]
"""A file's properties, or else the reason why it is unusable."""


@dataclass(frozen=True, order=True)
class UncheckedFile:
    path: str
    is_download: bool = False
    used_s: float = 0
    """For a file that is new, how much the wanted splits cover of the mean of its channels."""


def unchecked(
    workspace: WorkspaceDir, clips: Sequence[ResolvedClip], splits: Sequence[str] = ()
) -> list[UncheckedFile]:
    """The files that were never checked, or are no longer as they were then."""
    paths = {clip.local_path for clip in clips if clip.local_path}
    checks = database.rows(workspace, sql.query("file_stamps")) if paths else []
    stamps = {check["path"]: (check["bytes"], check["modified_ns"]) for check in checks}
    used_s: dict[str | None, float] = defaultdict(float)
    for clip in clips:
        if clip.status == "pending" and clip.split in splits and clip.recording_channel is None:
            used_s[clip.local_path] += (clip.end_s or math.inf) - clip.start_s
    changed = {
        UncheckedFile(path, used_s=used_s[path])
        for path in paths
        if stamps.get(path) != _size_and_mtime(workspace, path)
    }
    old = {clip.recording_path for clip in clips if clip.recording and not clip.recording_channels}
    return sorted(changed | {UncheckedFile(path, is_download=True) for path in old - paths})


def are_as_recorded(workspace: WorkspaceDir, clips: Sequence[ResolvedClip]) -> bool:
    """Whether a check would change nothing about these clips. Nothing is committed."""
    if not (files := unchecked(workspace, clips)):
        return True
    decodings, recorded = DecodingRows(workspace), {c.recording_path: c.recording for c in clips}
    for file in files:
        info, _ = _try_verify(workspace, file.path)
        found = decodings.row(file.path, info)
        if found.was_misread or found.sha256 != recorded.get(file.path):
            return False
    return True


class Checker:
    """Checks files, and commits what it finds. Several threads may share it.

    With `drafts`, the decoding of a new file also fills the cache.
    """

    def __init__(self, workspace: WorkspaceDir, drafts: Drafts | None = None) -> None:
        self._workspace, self._drafts = workspace, drafts
        self._decodings = DecodingRows(workspace)
        self._before: dict[str, str] = _as_dict(workspace, "usable_files")
        self._durations_s: dict[str, float] = _as_dict(workspace, "file_lengths")
        self._decoded: list[DecodeInfo] = []

    def check(self, files: Iterable[UncheckedFile], advance: ProgressCallback) -> None:
        workspace, drafts, checks, decoded = self._workspace, self._drafts, [], []

        def check_each() -> Iterator[Block]:
            for file in files:
                stamp = _size_and_mtime(workspace, file.path)
                info, reason = yield from self._verify_and_draft(file, stamp)
                if not file.is_download:
                    found = (info.sha256, info.duration_s, info.channel) if info else ()
                    checks.append(FileCheck(file.path, clock.now(), *stamp, reason, *found))
                elif fault := self._fault_of_download(info, reason):
                    ledger.record_loss(workspace, file.path, clock.now().date(), fault)
                    info = None
                decoded.append(self._decodings.row(file.path, info))
                advance(1)

        if drafts and drafts.spec:
            write_shard(drafts.cache, drafts.spec, check_each())
        else:
            deque(check_each(), maxlen=0)
        workspace.store.append("file_checks", {"file_checks": checks, "decodings": decoded})
        self._decoded += decoded

    def warn(self) -> None:
        """Of the problems and changes in all the files that were checked."""
        _warn_of_problems(sorted(self._decoded, key=lambda each: each.path))
        now = {each.path: each.sha256 for each in self._decoded}
        changed = [path for path, old in self._before.items() if now.get(path, old) != old]
        _warn_of_changes(self._workspace, sorted(changed))

    def _verify_and_draft(
        self, file: UncheckedFile, stamp: _Stamp
    ) -> Generator[Block, None, _Verdict]:
        """Yields the features that its draft gave."""
        if not (self._drafts and file.used_s and stamp[0]):
            return self._verify(file.path)
        with self._drafts.of(path := self._workspace.root / file.path, file.used_s) as draft:
            info, reason = self._verify(file.path, draft.write)
            is_unchanged = stamp == _size_and_mtime(self._workspace, file.path)
            is_misread = self._decodings.row(file.path, info).was_misread  # So it has another id.
            if info and info.channel is None and is_unchanged and not is_misread:
                yield from draft.keep(Recording(info.sha256, path, info.duration_s, None))
        return info, reason

    def _verify(self, path: str, use: Callable[[AudioStream], None] | None = None) -> _Verdict:
        """A file keeps the length that it had, or a new decoder would outdate its clips' runs."""
        info, reason = _try_verify(self._workspace, path, use)
        if info and is_same_length(self._durations_s.get(info.sha256, -1), info.duration_s):
            info = replace(info, duration_s=self._durations_s[info.sha256])
        return info, reason

    def _fault_of_download(self, info: AudioInfo | None, reason: str | None) -> str | None:
        if info and info.damage != "is cut off" and self._decodings.is_from_format_1(info):
            return None
        return reason or (info and info.damage) or "has changed"


@contextmanager
def checking(
    workspace: WorkspaceDir, dataset: Version, count: int, drafts: Drafts | None = None
) -> Iterator[tuple[Checker, ProgressCallback]]:
    """Show the progress of checking so many files, and then warn of what was found."""
    checker = Checker(workspace, drafts)
    with progress(f"Checking {pluralise(count, 'file[s]')} of {dataset}", count) as advance:
        yield checker, advance
    checker.warn()


def check_now(workspace: WorkspaceDir, dataset: Version) -> None:
    """Check outside a job. A clip is not ready, and has no end, until its file has been read."""
    if files := unchecked(workspace, catalog.load_clips(workspace, dataset)):
        with checking(workspace, dataset, len(files)) as (checker, advance):
            checker.check(files, advance)


def _warn_of_problems(decoded: Sequence[DecodeInfo]) -> None:
    if count := sum(each.sha256 is None for each in decoded):
        log.warning(pluralise(count, "of them [is|are] unusable. `earmark sql unusable` says why."))
    if damaged := [each for each in decoded if each.damage]:
        first = damaged[0]
        log.warning(
            "%s %s %s, and gave %.1f s.",
            pluralise(len(damaged), "of them [is|are] damaged. What can be read is used:"),
            *(first.path, first.damage, first.duration_s),
        )
    if count := sum(each.was_misread for each in decoded):
        made = "What was made from [it|them] is made again when it is needed."
        log.warning(pluralise(count, f"of them [was|were] misread by an earlier earmark. {made}"))


def record_unusable(workspace: WorkspaceDir, path: str, reason: str) -> None:
    """For a file that passed its check, and then failed to decode."""
    failed = FileCheck(path, clock.now(), *_size_and_mtime(workspace, path), reason)
    workspace.store.append("file_checks", {"file_checks": [failed]})


def _as_dict(workspace: WorkspaceDir, query: str) -> dict[Any, Any]:
    """A query's second column, by its first."""
    keys, values = database.query(workspace, sql.query(query)).to_pydict().values()
    return dict(zip(keys, values, strict=True))


def _warn_of_changes(workspace: WorkspaceDir, changed: Sequence[str]) -> None:
    """For files whose content has changed. A new modification time is not enough."""
    gone = [path for path in changed if not (workspace.root / path).exists()]
    edited = sorted(set(changed).difference(gone))
    kinds = [
        (gone, "moved or deleted", "Put [it|them] back, or import from the new place."),
        (edited, "edited", "What was made from [it|them] is made again when it is needed."),
    ]
    for paths, how, advice in kinds:
        if count := len(paths):
            log.warning(
                "%s %s since %s %s. %s",
                *(pluralise(count, "file[s] [was|were]"), how),
                inflect(count, "[it was|they were] last used[:|, such as]"),
                *(paths[0], inflect(count, advice)),
            )


def _try_verify(
    workspace: WorkspaceDir, path: str, use: Callable[[AudioStream], None] | None = None
) -> _Verdict:
    if not os.access(workspace.root / path, os.R_OK):
        return None, "is missing, or may not be read"
    try:
        return verify(workspace.root / path, use=use), None
    except UnreadableAudioError as reason:
        return None, str(reason)


def _size_and_mtime(workspace: WorkspaceDir, path: str) -> _Stamp:
    file = workspace.root / path
    if not os.access(file, os.R_OK):
        return None, None
    stat = file.stat()
    return stat.st_size, stat.st_mtime_ns
