"""Splits for imported clips, which stay stable when files are moved, renamed or edited.

A file's previous split is looked up by the digest of its audio and, failing that, by its path or
its name. Only groups with no previous split are assigned anew.
"""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from earmark import sql
from earmark.datasets import catalog, clip_table
from earmark.datasets.catalog import DatasetSpec
from earmark.datasets.splits import StratifiedGroupSplitter
from earmark.progress import pluralise
from earmark.workspace import WorkspaceDir, database
from earmark.workspace.schemas import from_arrow
from earmark.workspace.schemas.datasets import SPLITS, AudioSignature, Split, SplitAssignment

# Options that say where the files are and how to read them, and do not affect the split.
_READ_OPTIONS = ("path", "audio", "channel")


@dataclass(frozen=True)
class ImportSplits:
    clips: pa.Table
    audio_splits: list[SplitAssignment] = field(default_factory=list)  # Those not stored yet.
    notes: list[str] = field(default_factory=list)


def split_import(
    workspace: WorkspaceDir,
    spec: DatasetSpec,
    clips: pa.Table,
    signatures: Mapping[str, AudioSignature],
    absent: Collection[str],
    fractions: Mapping[Split, float],
) -> ImportSplits:
    """Give every clip a split. `signatures` are by path, and `absent` are the missing files."""
    if not clips["split"].null_count:
        return ImportSplits(clips)
    seed, relative = spec.recipe["seed"], _relative_paths(clips, workspace.root)
    files = clips.filter(pc.and_(clips["path"].is_valid(), clips["split"].is_null()))
    group_of = dict(zip(files["path"].to_pylist(), files["group_id"].to_pylist(), strict=True))
    digests = {p: digest for p in group_of if p in signatures and (digest := signatures[p].digest)}

    # With --no-group, ignore a split that a file got only as a slice of a larger group.
    stored = _stored_audio_splits(workspace, seed)
    latest = {x.digest: x for x in stored if not (x.as_slice and "no_group" in spec.recipe)}
    by_path = {path: latest[each].split for path, each in digests.items() if each in latest}
    unknown = [signatures[path] for path in digests if path not in by_path]
    by_path |= _match_by_bytes(workspace, seed, unknown)
    by_group = catalog.previous_splits(workspace, spec, _READ_OPTIONS)
    # A group with an explicit name is looked up by that name, and the others by their files.
    unnamed = [path for path, g in group_of.items() if g in relative or g not in by_group]
    last = catalog.latest_clips_with_recipe(workspace, spec, _READ_OPTIONS) if unnamed else None
    if last is not None:
        current = {path: relative[path] for path in unnamed}
        by_path = _match_by_name(last, current, workspace.root) | by_path
    previous, conflicting = _group_splits(
        {path: by_path[path] for path in unnamed if path in by_path}, group_of
    )
    previous = {g: split for g, split in by_group.items() if g not in conflicting} | previous

    shuffle_keys = _shuffle_keys(group_of, digests, relative)
    splitter = StratifiedGroupSplitter(previous, seed, fractions, shuffle_keys)
    clips = _with_splits(clips, splitter, absent)

    note = "recording[s] had slices in several splits, and [was|were] moved to one split."
    return ImportSplits(
        clips,
        _new_audio_splits(clips, digests, seed, stored),
        [pluralise(len(conflicting), note)] if conflicting else [],
    )


def _shuffle_keys(
    group_of: Mapping[str, str], digests: Mapping[str, str], relative: Mapping[str, str]
) -> dict[str, str]:
    """For each group that is named after a path, a key that survives moving the files."""
    keys: dict[str, str] = {}
    for path, group in group_of.items():
        if group in relative:
            key = digests.get(path, relative[path])
            keys[group] = min(key, keys.get(group, key))
    return keys


def _group_splits(
    file_splits: Mapping[str, Split], group_of: Mapping[str, str]
) -> tuple[dict[str, Split], set[str]]:
    """Each group's previous split, and the groups whose files disagree too much to keep one.

    A group that was partly held out is now held out whole, unless most of it was trained on.
    """
    counts: dict[str, Counter[Split]] = defaultdict(Counter)
    for path, split in file_splits.items():
        counts[group_of[path]][split] += 1
    conflicting = {g for g, n in counts.items() if len(n) > 1 and 2 * n["train"] > n.total()}
    kept = {g: max(n, key=SPLITS.index) for g, n in counts.items() if g not in conflicting}
    return kept, conflicting


def _new_audio_splits(
    clips: pa.Table, digests: Mapping[str, str], seed: int, stored: Sequence[SplitAssignment]
) -> list[SplitAssignment]:
    """The rows to append to `audio_splits`, for the digests whose split is new or has changed."""
    columns = ["path", "group_id", "split"]
    rows = clips.filter(clip_table.is_in(clips["path"], list(digests))).select(columns).to_pylist()
    sizes = Counter(group for group, _ in {(row["group_id"], digests[row["path"]]) for row in rows})
    current = {digests[row["path"]]: (row["split"], sizes[row["group_id"]] > 1) for row in rows}
    latest = {each.digest: (each.split, each.as_slice) for each in stored}
    turn = 1 + max((each.turn for each in stored), default=0)
    return [
        SplitAssignment(seed, turn, d, *new) for d, new in current.items() if latest.get(d) != new
    ]


def _with_splits(
    clips: pa.Table, splitter: StratifiedGroupSplitter, absent: Collection[str]
) -> pa.Table:
    def splits_of(subset: pa.Table) -> list[Split]:
        sets, set_index = clip_table.label_sets(subset)
        given = clip_table.splits(subset)
        return splitter.assign(
            subset["group_id"].to_pylist(), [sets[n] for n in set_index.tolist()], given
        )

    # Split the clips that have audio first, so that a partial download is stratified too.
    if absent:
        has_audio = pc.invert(clip_table.is_in(clips["path"], list(absent))).combine_chunks()
        first = pa.array(splits_of(clips.filter(has_audio)), pa.string())
        given = pc.replace_with_mask(clips["split"].combine_chunks(), has_audio, first)
        clips = clip_table.with_columns(clips, split=given)
    return clip_table.with_columns(clips, split=splits_of(clips))


def _stored_audio_splits(workspace: WorkspaceDir, seed: int) -> list[SplitAssignment]:
    """The splits that imports with this seed have given to audio digests, oldest first."""
    return from_arrow(
        SplitAssignment, database.query(workspace, sql.query("split_assignments"), seed=seed)
    )


def _match_by_bytes(
    workspace: WorkspaceDir, seed: int, files: Collection[AudioSignature]
) -> dict[str, Split]:
    """Splits from format 1, which stored no digest, by SHA-256.

    Only files whose sizes match are read.
    """
    if not files:
        return {}

    @cache
    def sha256(path: str) -> str:
        with (workspace.root / path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    sizes, split_of = {each.bytes for each in files}, {}
    for old in database.rows(workspace, sql.query("format_1_splits"), seed=seed):
        if not old["sha256"] and os.access(file := workspace.root / old["path"], os.R_OK):
            old["bytes"] = file.stat().st_size
        if old["bytes"] in sizes:
            split_of[old["bytes"], old["sha256"] or sha256(old["path"])] = old["split"]
    sizes = {size for size, _ in split_of}
    found = {f.path: split_of.get((f.bytes, sha256(f.path))) for f in files if f.bytes in sizes}
    return {path: split for path, split in found.items() if split}


def _match_by_name(previous: pa.Table, current: Mapping[str, str], root: Path) -> dict[str, Split]:
    """Previous splits of edited or missing files. `current` maps paths to relative paths.

    Each file is matched in the previous version by its path, else by its relative path, else by its
    file name, provided that the match is unique.
    """
    local = previous.filter(previous["path"].is_valid())
    old_relative = _relative_paths(previous, root)
    old = dict(zip(local["path"].to_pylist(), clip_table.splits(local), strict=True))
    found: dict[str, Split] = {}
    for key in (
        lambda path, _: path,
        lambda _, relative: relative,
        lambda _, p: p.rpartition("/")[2],
    ):
        old_keys = {path: key(path, old_relative[path]) for path in old}
        new_keys = {
            path: key(path, relative) for path, relative in current.items() if path not in found
        }
        uses = Counter([*old_keys.values(), *new_keys.values()])
        old_paths = {match_key: path for path, match_key in old_keys.items()}
        for path, match_key in new_keys.items():
            if uses[match_key] == 2 and match_key in old_paths:
                found[path] = old.pop(old_paths[match_key])
    return found


def _relative_paths(clips: pa.Table, root: Path) -> dict[str, str]:
    """Each file's path relative to the files' common folder. `root` is the workspace's."""
    absolute = {p: p if p[0] == "/" else f"{root}/{p}" for p in clip_table.distinct(clips["path"])}
    folders = {path.rpartition("/")[0] or "/" for path in absolute.values()}
    shared = os.path.commonpath(folders or ["/"])
    return {stored: path.removeprefix(shared).lstrip("/") for stored, path in absolute.items()}
