"""Splits for an import's clips. They follow the audio, wherever its files lie."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from earmark.datasets import catalog, clip_table, earlier_splits, splits
from earmark.datasets.catalog import Draft
from earmark.progress import counted
from earmark.workspace import Workspace
from earmark.workspace.rows.datasets import SPLITS, AudioSplit, Signature, Split

# The options that say where the files are and how to read them, and not how to split them.
_INCIDENTAL = ("path", "audio", "channel")


@dataclass(frozen=True)
class Dealt:
    clips: pa.Table
    audio_splits: list[AudioSplit] = field(default_factory=list)  # Those not stored yet.
    notes: list[str] = field(default_factory=list)


def dealt(
    workspace: Workspace,
    asked: Draft,
    clips: pa.Table,
    signatures: Mapping[str, Signature],
    absent: Collection[str],
    shares: Mapping[Split, float],
) -> Dealt:
    """The clips, each with a split. `signatures` are by path, and `absent` files are not there."""
    if not clips["split"].null_count:
        return Dealt(clips)
    seed, places = asked.recipe["seed"], earlier_splits.places(clips, workspace.root)
    files = clips.filter(pc.and_(clips["path"].is_valid(), clips["split"].is_null()))
    group_of = dict(zip(files["path"].to_pylist(), files["group_id"].to_pylist(), strict=True))
    digests = {p: digest for p in group_of if p in signatures and (digest := signatures[p].digest)}

    # A split that a file got as one of several slices does not bind it once it stands alone.
    stored = earlier_splits.stored(workspace, seed)
    latest = {x.digest: x for x in stored if not (x.as_slice and "no_group" in asked.recipe)}
    before = {path: latest[each].split for path, each in digests.items() if each in latest}
    unknown = [signatures[path] for path in digests if path not in before]
    before |= earlier_splits.by_bytes(workspace, seed, unknown)
    by_group = catalog.dealt_before(workspace, asked, _INCIDENTAL)
    # A group that a list or a dataset names is known by that name.
    unnamed = [path for path, group in group_of.items() if group in places or group not in by_group]
    if unnamed and (last := catalog.latest_like(workspace, asked, _INCIDENTAL)) is not None:
        now = {path: places[path] for path in unnamed}
        before = earlier_splits.by_name(last, now, workspace.root) | before
    earlier, divided = _of_groups(
        {path: before[path] for path in unnamed if path in before}, group_of
    )
    earlier = {g: split for g, split in by_group.items() if g not in divided} | earlier

    names: dict[str, str] = {}  # To shuffle the groups by, where a path names them.
    for path, group in group_of.items():
        if group in places:
            name = digests.get(path, places[path])
            names[group] = min(name, names.get(group, name))
    clips = _with_splits(clips, splits.Dealer(earlier, seed, shares, names), absent)

    note = "recording[s] had slices in several splits, and [was|were] given one split anew."
    return Dealt(
        clips,
        _audio_splits(clips, digests, seed, stored),
        [counted(len(divided), note)] if divided else [],
    )


def _of_groups(
    of_files: Mapping[str, Split], group_of: Mapping[str, str]
) -> tuple[dict[str, Split], set[str]]:
    """Each group's earlier split, and the groups whose files have no one split to keep.

    A group that was partly held out is now held out whole, unless most of it was trained on.
    """
    counts: dict[str, Counter[Split]] = defaultdict(Counter)
    for path, split in of_files.items():
        counts[group_of[path]][split] += 1
    divided = {g for g, its in counts.items() if len(its) > 1 and 2 * its["train"] > its.total()}
    kept = {g: max(its, key=SPLITS.index) for g, its in counts.items() if g not in divided}
    return kept, divided


def _audio_splits(
    clips: pa.Table, digests: Mapping[str, str], seed: int, stored: Sequence[AudioSplit]
) -> list[AudioSplit]:
    """The rows that make these clips' splits the latest of their audio."""
    columns = ["path", "group_id", "split"]
    signed = (
        clips.filter(clip_table.among(clips["path"], list(digests))).select(columns).to_pylist()
    )
    sizes = Counter(
        group for group, _ in {(row["group_id"], digests[row["path"]]) for row in signed}
    )
    now = {digests[row["path"]]: (row["split"], sizes[row["group_id"]] > 1) for row in signed}
    latest = {each.digest: (each.split, each.as_slice) for each in stored}
    turn = 1 + max((each.turn for each in stored), default=0)
    return [AudioSplit(seed, turn, d, *its) for d, its in now.items() if latest.get(d) != its]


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
