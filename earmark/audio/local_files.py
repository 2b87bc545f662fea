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
from earmark.audio.verify import AudioInfo, verify
from earmark.datasets import catalog
from earmark.datasets.catalog import SettledClip
from earmark.progress import Advance, counted, inflected, progress
from earmark.sources import ledger
from earmark.workspace import Workspace, clock, database
from earmark.workspace.rows.datasets import Decoding, FileCheck
from earmark.workspace.versions import Version

log = logging.getLogger(__name__)


@dataclass(frozen=True, order=True)
class UncheckedFile:
    path: str
    is_download: bool = False


class DecodingRows:
    """Makes the rows of the `decodings` table, which flag the files that format 1 misread.

    Samples are cached under their file's SHA-256. Workspace format 1 decoded some files wrongly,
    and stored the results under that hash. So those files get another id, and all the others keep
    their features and runs.
    """

    def __init__(self, workspace: Workspace) -> None:
        found = database.rows(workspace, sql.lookup("format_1_recordings"))
        self._format_1 = {row["sha256"]: row["durations_s"] for row in found}

    def row(self, path: str, info: AudioInfo | None) -> Decoding:
        if info is None:
            return Decoding(path)
        found = info.duration_s, info.channel, info.channels, info.damage
        return Decoding(path, info.sha256, self._was_misread(info), *found)

    def is_from_format_1(self, info: AudioInfo) -> bool:
        return info.sha256 in self._format_1

    def _was_misread(self, info: AudioInfo) -> bool:
        """Format 1 lost audio, took the first track and clipped at full scale."""
        durations_s = self._format_1.get(info.sha256)
        return durations_s is not None and (
            durations_s != [info.duration_s] or info.track > 0 or info.peak > 1
        )


def unchecked(workspace: Workspace, clips: Sequence[SettledClip]) -> list[UncheckedFile]:
    """The files that were never checked, or are no longer as they were then."""
    paths = {clip.local_path for clip in clips if clip.local_path}
    checks = database.rows(workspace, sql.lookup("file_stamps")) if paths else []
    stamps = {check["path"]: (check["bytes"], check["modified_ns"]) for check in checks}
    changed = {
        UncheckedFile(path)
        for path in paths
        if stamps.get(path) != _size_and_mtime(workspace, path)
    }
    old = {clip.recording_path for clip in clips if clip.recording and not clip.recording_channels}
    return sorted(changed | {UncheckedFile(path, is_download=True) for path in old - paths})


def are_as_recorded(workspace: Workspace, clips: Sequence[SettledClip]) -> bool:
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
    workspace: Workspace, files: Iterable[UncheckedFile], decodings: DecodingRows, advance: Advance
) -> list[Decoding]:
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


def check_now(workspace: Workspace, dataset: Version) -> None:
    """Check outside a job. A clip is not ready, and has no end, until its file has been read."""
    if files := unchecked(workspace, catalog.settled_clips(workspace, dataset)):
        title = f"Checking {counted(len(files), 'file[s]')} of {dataset}"
        with progress(title, len(files)) as advance:
            warn_of_problems(check(workspace, files, DecodingRows(workspace), advance))


def warn_of_problems(decoded: Sequence[Decoding]) -> None:
    if count := sum(each.sha256 is None for each in decoded):
        log.warning(counted(count, "of them [is|are] unusable. `earmark sql unusable` says why."))
    if damaged := [each for each in decoded if each.damage]:
        first = damaged[0]
        log.warning(
            "%s %s %s, and gave %.1f s.",
            counted(len(damaged), "of them [is|are] damaged. What can be read is used:"),
            *(first.path, first.damage, first.duration_s),
        )
    if count := sum(each.was_misread for each in decoded):
        made = "What was made from [it|them] is made again when it is needed."
        log.warning(counted(count, f"of them [was|were] misread by an earlier earmark. {made}"))


def record_unusable(workspace: Workspace, path: str, reason: str) -> None:
    """For a file that passed its check, and then failed to decode."""
    failed = FileCheck(path, clock.now(), *_size_and_mtime(workspace, path), reason)
    workspace.store.append("file_checks", {"file_checks": [failed]})


def usable_hashes(workspace: Workspace) -> dict[str, str]:
    """The SHA-256 of each file that was usable when it was last checked."""
    usable = database.query(workspace, sql.lookup("usable_files"))
    return dict(zip(usable["path"].to_pylist(), usable["sha256"].to_pylist(), strict=True))


def changes_since(workspace: Workspace, before: Mapping[str, str]) -> list[str]:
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
        f"{counted(len(paths), 'file[s] [was|were]')} {how} since "
        f"{inflected(len(paths), '[it was|they were] last used[:|, such as]')} {paths[0]}. "
        + inflected(len(paths), advice)
        for paths, how, advice in kinds
        if paths
    ]


def _try_verify(workspace: Workspace, path: str) -> tuple[AudioInfo | None, str | None]:
    """The file's properties, or else the reason why it is unusable."""
    if not os.access(workspace.root / path, os.R_OK):
        return None, "is missing, or may not be read"
    try:
        return verify(workspace.root / path), None
    except UnreadableAudioError as reason:
        return None, str(reason)


def _size_and_mtime(workspace: Workspace, path: str) -> tuple[int | None, int | None]:
    file = workspace.root / path
    if not os.access(file, os.R_OK):
        return None, None
    stat = file.stat()
    return stat.st_size, stat.st_mtime_ns


Unchecked = UncheckedFile  # SHIM
say_what_was_found = warn_of_problems  # SHIM
contents = usable_hashes  # SHIM
