"""Splits for an import's clips, which do not depend on where its files lie."""

import os
from collections.abc import Collection, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from earmark.datasets import catalog, clip_table, splits
from earmark.datasets.catalog import Draft
from earmark.workspace import Workspace
from earmark.workspace.rows.datasets import Split


def dealt(
    workspace: Workspace,
    asked: Draft,
    clips: pa.Table,
    absent: Collection[str],
    shares: Mapping[Split, float],
) -> pa.Table:
    """The clips, each with a split. `absent` are the listed files that are not there."""
    if not clips["split"].null_count:
        return clips
    places = _places(workspace, clips)
    earlier = _before_a_move(workspace, asked, clips, places) if places else {}
    earlier |= catalog.dealt_before(workspace, asked)
    names = {group: places[group] for group in _lone_files(clips)}
    dealer = splits.Dealer(earlier, asked.recipe["seed"], shares, names)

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


def _lone_files(clips: pa.Table) -> list[str]:
    """The groups that are named by a path."""
    return clip_table.distinct(clips["path"].filter(pc.equal(clips["path"], clips["group_id"])))


def _places(workspace: Workspace, clips: pa.Table) -> dict[str, str]:
    """Each file's path from the folder that holds them all."""
    root = str(workspace.root)
    whole = {p: p if p[0] == "/" else f"{root}/{p}" for p in clip_table.distinct(clips["path"])}
    folders = {path.rpartition("/")[0] or "/" for path in whole.values()}
    shared = os.path.commonpath(folders or ["/"])
    return {stored: path.removeprefix(shared).lstrip("/") for stored, path in whole.items()}


def _before_a_move(
    workspace: Workspace, asked: Draft, clips: pa.Table, places: Mapping[str, str]
) -> dict[str, Split]:
    """The splits that these groups had when the same import found their files elsewhere."""
    before = catalog.latest_like(workspace, asked, apart_from=("path", "audio"))
    if before is None:
        return {}
    old_places, listed = _places(workspace, before), before.filter(before["path"].is_valid())
    split_at = {
        old_places[path]: split
        for path, split in zip(listed["path"].to_pylist(), listed["split"].to_pylist(), strict=True)
        if path not in places and not (workspace.root / path).exists()
    }
    now = zip(clips["group_id"].to_pylist(), clips["path"].to_pylist(), strict=True)
    return {group: split_at[places[path]] for group, path in now if places.get(path) in split_at}
