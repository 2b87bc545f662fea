"""Checking the files that clips are read from, when they are new or have changed.

The user's own are read in place, so they can move or change after an import. A download is checked
as it arrives, and once more here if format 1 fetched it.
"""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from earmark import sql
from earmark.audio.decode import UnreadableAudio
from earmark.audio.decodings import Decodings
from earmark.audio.verify import Verified, verify
from earmark.datasets import catalog
from earmark.datasets.catalog import SettledClip
from earmark.progress import Advance, counted, inflected, progress
from earmark.sources import ledger
from earmark.workspace import Workspace, clock, database
from earmark.workspace.rows.datasets import Decoding, FileCheck
from earmark.workspace.versions import Version

log = logging.getLogger(__name__)


@dataclass(frozen=True, order=True)
class Unchecked:
    path: str
    is_download: bool = False


def unchecked(workspace: Workspace, clips: Sequence[SettledClip]) -> list[Unchecked]:
    """The files that were never checked, or are no longer as they were then."""
    paths = {clip.local_path for clip in clips if clip.local_path}
    checks = database.rows(workspace, sql.lookup("file_stamps")) if paths else []
    stamps = {check["path"]: (check["bytes"], check["modified_ns"]) for check in checks}
    changed = {Unchecked(path) for path in paths if stamps.get(path) != _stamp(workspace, path)}
    old = {clip.recording_path for clip in clips if clip.recording and not clip.recording_channels}
    return sorted(changed | {Unchecked(path, is_download=True) for path in old - paths})


def are_as_recorded(workspace: Workspace, clips: Sequence[SettledClip]) -> bool:
    """Whether a check would change nothing about these clips. Nothing is committed."""
    if not (files := unchecked(workspace, clips)):
        return True
    decodings, recorded = Decodings(workspace), {c.recording_path: c.recording for c in clips}
    for file in files:
        sound, _ = _verified(workspace, file.path)
        found = decodings.row(file.path, sound)
        if found.was_misread or found.sha256 != recorded.get(file.path):
            return False
    return True


def check(
    workspace: Workspace, files: Iterable[Unchecked], decodings: Decodings, advance: Advance
) -> list[Decoding]:
    """Decode the files, and commit what was found."""
    checks, decoded = [], []
    for file in files:
        size, modified_ns = _stamp(workspace, file.path)
        sound, reason = _verified(workspace, file.path)
        if not file.is_download:
            found = (sound.sha256, sound.duration_s, sound.channel) if sound else ()
            checks.append(FileCheck(file.path, clock.now(), size, modified_ns, reason, *found))
        elif not sound or sound.damage == "is cut off" or not decodings.is_from_format_1(sound):
            fault = reason or (sound and sound.damage) or "has changed"
            ledger.record_loss(workspace, file.path, clock.now().date(), fault)
            sound = None
        decoded.append(decodings.row(file.path, sound))
        advance(1)
    workspace.store.append("file_checks", {"file_checks": checks, "decodings": decoded})
    return decoded


def check_now(workspace: Workspace, dataset: Version) -> None:
    """Outside a job. A clip is not ready, and has no end, until its file has been read."""
    if files := unchecked(workspace, catalog.settled_clips(workspace, dataset)):
        title = f"Checking {counted(len(files), 'file[s]')} of {dataset}"
        with progress(title, len(files)) as advance:
            say_what_was_found(check(workspace, files, Decodings(workspace), advance))


def say_what_was_found(decoded: Sequence[Decoding]) -> None:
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
    failed = FileCheck(path, clock.now(), *_stamp(workspace, path), reason)
    workspace.store.append("file_checks", {"file_checks": [failed]})


def contents(workspace: Workspace) -> dict[str, str]:
    """The SHA-256 of each file that was usable when it was last checked."""
    usable = database.query(workspace, sql.lookup("usable_files"))
    return dict(zip(usable["path"].to_pylist(), usable["sha256"].to_pylist(), strict=True))


def changes_since(workspace: Workspace, before: Mapping[str, str]) -> list[str]:
    """What to tell of the files that no longer hold what they did. A new date alone is nothing."""
    now = contents(workspace)
    changed = sorted(path for path in before if now.get(path) != before[path])
    gone = [path for path in changed if not (workspace.root / path).exists()]
    edited = sorted(set(changed).difference(gone))
    told = [
        (gone, "moved or deleted", "Put [it|them] back, or import from the new place."),
        (edited, "edited", "What was made from [it|them] is made again when it is needed."),
    ]
    return [
        f"{counted(len(paths), 'file[s] [was|were]')} {how} since "
        f"{inflected(len(paths), '[it was|they were] last used[:|, such as]')} {paths[0]}. "
        + inflected(len(paths), advice)
        for paths, how, advice in told
        if paths
    ]


def _verified(workspace: Workspace, path: str) -> tuple[Verified | None, str | None]:
    """What the file holds, or else why it is unusable."""
    if not os.access(workspace.root / path, os.R_OK):
        return None, "is missing, or may not be read"
    try:
        return verify(workspace.root / path), None
    except UnreadableAudio as reason:
        return None, str(reason)


def _stamp(workspace: Workspace, path: str) -> tuple[int | None, int | None]:
    file = workspace.root / path
    if not os.access(file, os.R_OK):
        return None, None
    stat = file.stat()
    return stat.st_size, stat.st_mtime_ns
