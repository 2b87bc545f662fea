"""Splits for an import's clips. They follow the audio, wherever its files lie."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from earmark import sql
from earmark.datasets import catalog, clip_table, splits
from earmark.datasets.catalog import Draft
from earmark.progress import counted
from earmark.workspace import Workspace, database
from earmark.workspace.rows.datasets import SPLITS, AudioSplit, Split

# The options that say where the files are and how to read them, and not how to split them.
_INCIDENTAL = ("path", "audio", "channel", "no_group")


@dataclass(frozen=True)
class Dealt:
    clips: pa.Table
    audio_splits: list[AudioSplit] = field(default_factory=list)  # Those not stored yet.
    notes: list[str] = field(default_factory=list)


def dealt(
    workspace: Workspace,
    asked: Draft,
    clips: pa.Table,
    digests: Mapping[str, str],
    absent: Collection[str],
    shares: Mapping[Split, float],
) -> Dealt:
    """The clips, each with a split. `digests` are by path, and `absent` files are not there."""
    if not clips["split"].null_count:
        return Dealt(clips)
    seed, places = asked.recipe["seed"], _places(workspace, clips)
    files = clips.filter(pc.and_(clips["path"].is_valid(), clips["split"].is_null()))
    group_of = dict(zip(files["path"].to_pylist(), files["group_id"].to_pylist(), strict=True))
    stored = {
        (row["digest"], row["split"])
        for row in database.rows(workspace, sql.lookup("audio_splits"), seed=seed)
    }

    earlier = catalog.dealt_before(workspace, asked, apart_from=_INCIDENTAL)
    by_audio = _by_audio(group_of, digests, stored)
    by_name = _by_name(workspace, asked, group_of, places, earlier)
    # Slices that were split before they were grouped have no one split to keep.
    divided = {group for group, its in by_name.items() if len(its) > 1} - by_audio.keys()
    earlier |= {group: min(its) for group, its in by_name.items()} | by_audio
    for group in divided:
        del earlier[group]

    names: dict[str, str] = {}  # To shuffle the groups by, where a path names them.
    for path, group in group_of.items():
        if group in places:
            name = digests.get(path, places[path])
            names[group] = min(name, names.get(group, name))
    clips = _with_splits(clips, splits.Dealer(earlier, seed, shares, names), absent)

    signed = clips.filter(clip_table.among(clips["path"], [p for p in group_of if p in digests]))
    paths, its_splits = signed["path"].to_pylist(), clip_table.splits(signed)
    now = {(digests[path], split) for path, split in zip(paths, its_splits, strict=True)}
    note = "recording[s] had slices in several splits, and [was|were] given one split anew."
    return Dealt(
        clips,
        [AudioSplit(seed, *each) for each in sorted(now - stored)],
        [counted(len(divided), note)] if divided else [],
    )


def _with_splits(clips: pa.Table, dealer: splits.Dealer, absent: Collection[str]) -> pa.Table:
    def splits_of(some: pa.Table) -> list[Split]:
        sets, which = clip_table.label_sets(some)
        given = clip_table.splits(some)
        return dealer.splits(some["group_id"].to_pylist(), [sets[n] for n in which.tolist()], given)

    if absent:  # Those with audio go first, so that a partial download is itself in proportion.
        is_there = pc.invert(clip_table.among(clips["path"], list(absent))).combine_chunks()
        first = pa.array(splits_of(clips.filter(is_there)), pa.string())
        given = pc.replace_with_mask(clips["split"].combine_chunks(), is_there, first)
        clips = clip_table.replaced(clips, split=given)
    return clip_table.replaced(clips, split=splits_of(clips))


def _by_audio(
    group_of: Mapping[str, str], digests: Mapping[str, str], stored: Collection[tuple[str, Split]]
) -> dict[str, Split]:
    """Each group's split in earlier imports. Where new files join two groups, test wins."""
    split_of = dict(sorted(stored, key=lambda each: SPLITS.index(each[1])))
    found: dict[str, Split] = {}
    for path, group in group_of.items():
        if split := split_of.get(digests.get(path, "")):
            found[group] = max(split, found.get(group, split), key=SPLITS.index)
    return found


def _by_name(
    workspace: Workspace,
    asked: Draft,
    group_of: Mapping[str, str],
    places: Mapping[str, str],
    earlier: Mapping[str, Split],
) -> dict[str, set[Split]]:
    """The splits of each group's files in the dataset's last version, for audio that is not known.

    An edited file is found by its path. One that format 1 imported, and that has moved since, is
    found by its place in the folder or, if that is renamed too, by its name.
    """
    before = catalog.latest_like(workspace, asked, _INCIDENTAL) if group_of else None
    if before is None:
        return {}
    listed, old_places = before.filter(before["path"].is_valid()), _places(workspace, before)
    old = dict(zip(listed["path"].to_pylist(), clip_table.splits(listed), strict=True))
    # A group that its list or its dataset names keeps its split by that name.
    new = {path for path, group in group_of.items() if group in places or group not in earlier}
    found: dict[str, set[Split]] = defaultdict(set)
    for key in (lambda path, _: path, lambda _, place: place, lambda _, p: p.rpartition("/")[2]):
        old_keys = {path: key(path, old_places[path]) for path in old}
        new_keys = {path: key(path, places[path]) for path in new}
        uses = Counter([*old_keys.values(), *new_keys.values()])
        old_paths = {its: path for path, its in old_keys.items()}
        for path, its in new_keys.items():
            if uses[its] == 2 and its in old_paths:
                found[group_of[path]].add(old.pop(old_paths[its]))
                new.remove(path)
    return found


def _places(workspace: Workspace, clips: pa.Table) -> dict[str, str]:
    """Each file's path from the folder that holds them all."""
    root = str(workspace.root)
    whole = {p: p if p[0] == "/" else f"{root}/{p}" for p in clip_table.distinct(clips["path"])}
    folders = {path.rpartition("/")[0] or "/" for path in whole.values()}
    shared = os.path.commonpath(folders or ["/"])
    return {stored: path.removeprefix(shared).lstrip("/") for stored, path in whole.items()}
