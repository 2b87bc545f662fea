"""The user's own files are read in place, so they can move or change after an import."""

import os
from collections.abc import Iterable, Mapping

from earmark import sql
from earmark.audio.decode import UnreadableAudio
from earmark.audio.verify import verify
from earmark.datasets.catalog import SettledClip
from earmark.progress import counted, inflected
from earmark.workspace import Workspace, clock, database
from earmark.workspace.rows.datasets import FileCheck


def unchecked(workspace: Workspace, clips: Iterable[SettledClip]) -> list[str]:
    """The files that were never checked, or are no longer as they were then."""
    paths = sorted({clip.local_path for clip in clips if clip.local_path})
    checks = database.rows(workspace, sql.lookup("file_stamps")) if paths else []
    stamps = {check["path"]: (check["bytes"], check["modified_ns"]) for check in checks}
    return [path for path in paths if stamps.get(path) != _stamp(workspace, path)]


def check(workspace: Workspace, path: str) -> FileCheck:
    size, modified_ns = _stamp(workspace, path)
    if size is None:
        return FileCheck(path, clock.now(), None, None, "is missing, or may not be read")
    try:
        sound = verify(workspace.root / path)
    except UnreadableAudio as reason:
        return FileCheck(path, clock.now(), size, modified_ns, str(reason))
    return FileCheck(
        path, clock.now(), size, modified_ns, None, sound.sha256, sound.duration_s, sound.channel
    )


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


def _stamp(workspace: Workspace, path: str) -> tuple[int | None, int | None]:
    file = workspace.root / path
    if not os.access(file, os.R_OK):
        return None, None
    stat = file.stat()
    return stat.st_size, stat.st_mtime_ns
