"""Validate the audio files that clips are read from, when they are new or have changed.

The user's own are read in place, so they can move or change after an import. A download is checked
as it arrives, and once more here if format 1 fetched it.
"""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from earmark import sql
from earmark.audio.decode import UnreadableAudioError
from earmark.audio.verify import AudioInfo, DecodingRows, verify
from earmark.datasets import catalog
from earmark.progress import ProgressCallback, inflect, pluralise, progress
from earmark.sources import ledger
from earmark.workspace import WorkspaceDir, clock, database
from earmark.workspace.schemas.datasets import DecodeInfo, FileCheck, ResolvedClip
from earmark.workspace.versions import Version

log = logging.getLogger(__name__)


@dataclass(frozen=True, order=True)
class UncheckedFile:
    path: str
    is_download: bool = False


def unchecked(workspace: WorkspaceDir, clips: Sequence[ResolvedClip]) -> list[UncheckedFile]:
    """The files that were never checked, or are no longer as they were then."""
    paths = {clip.local_path for clip in clips if clip.local_path}
    checks = database.rows(workspace, sql.query("file_stamps")) if paths else []
    stamps = {check["path"]: (check["bytes"], check["modified_ns"]) for check in checks}
    changed = {
        UncheckedFile(path)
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


def check(
    workspace: WorkspaceDir,
    files: Iterable[UncheckedFile],
    decodings: DecodingRows,
    advance: ProgressCallback,
) -> list[DecodeInfo]:
    """Decode the files, and commit what was found."""
    checks, decoded = [], []
    for file in files:
        size, modified_ns = _size_and_mtime(workspace, file.path)
        info, reason = _try_verify(workspace, file.path)
        if not file.is_download:
            found = (info.sha256, info.duration_s, info.channel) if info else ()
            checks.append(FileCheck(file.path, clock.now(), size, modified_ns, reason, *found))
        elif not info or info.damage == "is cut off" or not decodings.is_from_format_1(info):
            fault = reason or (info and info.damage) or "has changed"
            ledger.record_loss(workspace, file.path, clock.now().date(), fault)
            info = None
        decoded.append(decodings.row(file.path, info))
        advance(1)
    workspace.store.append("file_checks", {"file_checks": checks, "decodings": decoded})
    return decoded


def check_now(workspace: WorkspaceDir, dataset: Version) -> None:
    """Check outside a job. A clip is not ready, and has no end, until its file has been read."""
    if files := unchecked(workspace, catalog.load_clips(workspace, dataset)):
        title = f"Checking {pluralise(len(files), 'file[s]')} of {dataset}"
        with progress(title, len(files)) as advance:
            warn_of_problems(check(workspace, files, DecodingRows(workspace), advance))


def warn_of_problems(decoded: Sequence[DecodeInfo]) -> None:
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


def usable_hashes(workspace: WorkspaceDir) -> dict[str, str]:
    """The SHA-256 of each file that was usable when it was last checked."""
    usable = database.query(workspace, sql.query("usable_files"))
    return dict(zip(usable["path"].to_pylist(), usable["sha256"].to_pylist(), strict=True))


def changes_since(workspace: WorkspaceDir, before: Mapping[str, str]) -> list[str]:
    """Warnings about files whose content has changed. A new modification time is not enough."""
    now = usable_hashes(workspace)
    changed = sorted(path for path in before if now.get(path) != before[path])
    gone = [path for path in changed if not (workspace.root / path).exists()]
    edited = sorted(set(changed).difference(gone))
    kinds = [
        (gone, "moved or deleted", "Put [it|them] back, or import from the new place."),
        (edited, "edited", "What was made from [it|them] is made again when it is needed."),
    ]
    return [
        f"{pluralise(len(paths), 'file[s] [was|were]')} {how} since "
        f"{inflect(len(paths), '[it was|they were] last used[:|, such as]')} {paths[0]}. "
        + inflect(len(paths), advice)
        for paths, how, advice in kinds
        if paths
    ]


def _try_verify(workspace: WorkspaceDir, path: str) -> tuple[AudioInfo | None, str | None]:
    """The file's properties, or else the reason why it is unusable."""
    if not os.access(workspace.root / path, os.R_OK):
        return None, "is missing, or may not be read"
    try:
        return verify(workspace.root / path), None
    except UnreadableAudioError as reason:
        return None, str(reason)


def _size_and_mtime(workspace: WorkspaceDir, path: str) -> tuple[int | None, int | None]:
    file = workspace.root / path
    if not os.access(file, os.R_OK):
        return None, None
    stat = file.stat()
    return stat.st_size, stat.st_mtime_ns
