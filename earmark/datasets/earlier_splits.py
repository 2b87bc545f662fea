"""The split that each of an import's files had before, wherever it lay and whatever its name."""

import hashlib
import os
from collections import Counter
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path

import pyarrow as pa

from earmark import sql
from earmark.datasets import clip_table
from earmark.workspace import Workspace, database
from earmark.workspace.rows.datasets import AudioSplit, Signature, Split
from earmark.workspace.tables import from_arrow


def stored(workspace: Workspace, seed: int) -> list[AudioSplit]:
    """What imports with this seed have given to files' audio, oldest first."""
    return from_arrow(AudioSplit, database.query(workspace, sql.lookup("audio_splits"), seed=seed))


def by_bytes(workspace: Workspace, seed: int, files: Collection[Signature]) -> dict[str, Split]:
    """For files that format 1 imported, which took no digest. Only those of equal size are read."""
    if not files:
        return {}

    @cache
    def sha256(path: str) -> str:
        with (workspace.root / path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    sizes, split_of = {each.bytes for each in files}, {}
    for old in database.rows(workspace, sql.lookup("format_1_splits"), seed=seed):
        if not old["sha256"] and os.access(file := workspace.root / old["path"], os.R_OK):
            old["bytes"] = file.stat().st_size
        if old["bytes"] in sizes:
            split_of[old["bytes"], old["sha256"] or sha256(old["path"])] = old["split"]
    sizes = {size for size, _ in split_of}
    found = {f.path: split_of.get((f.bytes, sha256(f.path))) for f in files if f.bytes in sizes}
    return {path: split for path, split in found.items() if split}


def by_name(before: pa.Table, now: Mapping[str, str], root: Path) -> dict[str, Split]:
    """For files that were edited, or were never there. `now` has their `places`, by path.

    Each is found in the version before by its path, else by its place, else by its name.
    """
    listed, then = before.filter(before["path"].is_valid()), places(before, root)
    old = dict(zip(listed["path"].to_pylist(), clip_table.splits(listed), strict=True))
    found: dict[str, Split] = {}
    for key in (lambda path, _: path, lambda _, place: place, lambda _, p: p.rpartition("/")[2]):
        old_keys = {path: key(path, then[path]) for path in old}
        new_keys = {path: key(path, place) for path, place in now.items() if path not in found}
        uses = Counter([*old_keys.values(), *new_keys.values()])
        old_paths = {its: path for path, its in old_keys.items()}
        for path, its in new_keys.items():
            if uses[its] == 2 and its in old_paths:
                found[path] = old.pop(old_paths[its])
    return found


def places(clips: pa.Table, root: Path) -> dict[str, str]:
    """Each file's path from the folder that holds them all. `root` is the workspace's."""
    whole = {p: p if p[0] == "/" else f"{root}/{p}" for p in clip_table.distinct(clips["path"])}
    folders = {path.rpartition("/")[0] or "/" for path in whole.values()}
    shared = os.path.commonpath(folders or ["/"])
    return {stored: path.removeprefix(shared).lstrip("/") for stored, path in whole.items()}
