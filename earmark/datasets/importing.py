"""From a reader's listing to a version of a dataset."""

import gc
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from earmark.datasets import catalog, clip_table, dealing, grouping, readers, signatures, splits
from earmark.datasets.catalog import Draft
from earmark.datasets.files import FREESOUND
from earmark.datasets.labels import label_key, spellings
from earmark.datasets.readers.listing import Options
from earmark.errors import InputError
from earmark.progress import counted, inflected
from earmark.workspace import Workspace
from earmark.workspace.folding import visible
from earmark.workspace.rows.datasets import Signature
from earmark.workspace.tables import Rows
from earmark.workspace.versions import Version

Folds = Mapping[str, int]
_FOR_ANY_FORMAT = ("channel", "no_group")


def draft(workspace: Workspace, name: str, format: str, path: Path, options: Options) -> Draft:
    taken = (*readers.options_of(format), *_FOR_ANY_FORMAT)
    for option, value in asdict(options).items():
        if value is not None and option not in taken:
            raise InputError(f"`import {format}` does not take --{option}. Leave it out.")
    if options.split and options.folds:
        raise InputError("--split and --folds both say where clips go. Give one of them.")
    folds = str(splits.parse_folds(options.folds)) if options.folds else None
    asked = {
        key: workspace.stored_path(value.resolve()) if isinstance(value, Path) else value
        for key, value in {"path": path, **asdict(options)}.items()
        if value is not None
    }
    return Draft(name, {"made_by": "import", "format": format, **asked}, folds=folds)


@contextmanager
def _no_cycle_collection() -> Iterator[None]:
    """Rows hold no cycles, and looking for some among millions takes a sixth of an import."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_no_cycle_collection()
def import_dataset(
    workspace: Workspace, asked: Draft, path: Path, options: Options
) -> tuple[Version, list[str]]:
    """The version, and what the user should know about it."""
    listing = readers.read(asked.recipe["format"], path, replace(options, workspace=workspace))
    asked = replace(asked, labelled_by_query=listing.labelled_by_query)
    clips, folds, shares = clip_table.of(listing.clips), listing.folds, listing.shares
    notes = list(listing.notes)
    del listing  # Or its clips would stay in memory beside their sorted copy.
    if not len(clips):
        raise InputError(f"{path} holds no clips.")
    if options.folds:
        clips = _in_folds(clips, folds, options.folds, notes)
    if options.split:
        clips = clip_table.replaced(clips, split=options.split)
    channel = options.channel - 1 if options.channel else None
    if channel is not None:
        clips = clip_table.replaced(clips, channel=channel)
    clips = _with_stored_paths(workspace, _in_one_spelling(clips)).sort_by("clip_id")
    if twice := clip_table.repeated(clips["clip_id"]):
        raise InputError(f'{path} holds the clip "{twice[0]}" more than once. Keep one.')

    if not folds and (takes := _freesound_files(clips)):
        notes.append(counted(takes, "file[s] [is|are] grouped by [its|their] Freesound recording."))
    lone = _lone_files(clips)
    known, unstored = signatures.of_files(workspace, _to_sign(clips, bool(folds)), channel)
    clips = _grouped(clips, lone, known, options, notes)
    if straddling := _straddling(clips):
        groups = counted(len(straddling), "group[s] [has|have]")
        notes.append(f"{groups} clips in more than one split, such as {straddling[0]}.")
    if background := pc.sum(pc.equal(pc.list_value_length(clips["labels"]), 0)).as_py():
        notes.append(
            counted(background, "clip[s] [has|have] no label, and count[s|] as background.")
        )
    absent = [p for p in clip_table.distinct(clips["path"]) if not (workspace.root / p).exists()]
    if absent:
        notes.append(_missing(clips, absent, folds))
    pa.default_memory_pool().release_unused()  # The unsorted copy, to make room for the deal.
    dealt = dealing.dealt(workspace, asked, clips, known, absent, shares)
    if unstored or dealt.audio_splits:  # First, so that no version is without them.
        workspace.create()
        tables: dict[str, Rows] = {"signatures": unstored, "audio_splits": dealt.audio_splits}
        workspace.store.append("signatures", tables)
    return catalog.save(workspace, asked, dealt.clips), notes + dealt.notes


def _freesound_files(clips: pa.Table) -> int:
    local = clips.filter(clips["path"].is_valid())
    named = local.filter(pc.starts_with(local["group_id"], FREESOUND))
    return len(clip_table.distinct(named["path"]))


def _to_sign(clips: pa.Table, is_published: bool) -> list[str]:
    """The files that still need a group or a split. A published dataset's groups have names."""
    needs_a_split = (
        pc.field("split").is_null() & pc.field("url").is_null() & pc.scalar(not is_published)
    )
    wanted = clips.filter(needs_a_split | (pc.field("path") == pc.field("group_id")))
    return clip_table.distinct(wanted["path"])


def _lone_files(clips: pa.Table) -> dict[str, list[str]]:
    """By label, the files that nothing has put in a group. Background has the label ""."""
    lone = clips.filter(pc.equal(clips["path"], clips["group_id"]))
    files: dict[str, dict[str, None]] = defaultdict(dict)
    for path, labels in zip(lone["path"].to_pylist(), lone["labels"].to_pylist(), strict=True):
        for label in labels or [""]:
            files[label][path] = None
    return {label: list(paths) for label, paths in files.items()}


def _grouped(
    clips: pa.Table,
    lone: Mapping[str, list[str]],
    known: Mapping[str, Signature],
    options: Options,
    notes: list[str],
) -> pa.Table:
    if not lone:
        return clips
    group_of, links = grouping.group(lone, known, find_slices=not options.no_group)
    notes += grouping.notes(lone, group_of, links, can_opt_out=not options.no_group)
    groups = [group_of.get(group, group) for group in clips["group_id"].to_pylist()]
    return clip_table.replaced(clips, group_id=groups)


def _straddling(clips: pa.Table) -> list[str]:
    """The groups that are in several splits, as only a list's own splits or folds can put them."""
    placed = clips.select(["group_id", "split"]).drop_null()
    pairs = placed.group_by(placed.column_names).aggregate([])
    return clip_table.repeated(pairs["group_id"].sort())


def _missing(clips: pa.Table, absent: list[str], folds: Folds) -> str:
    missing = clips.filter(clip_table.among(clips["path"], absent))
    sizes = Counter(map(folds.get, clips["clip_id"].to_pylist()))
    lacks = Counter(folds[each] for each in missing["clip_id"].to_pylist() if each in folds)
    whole = [str(fold) for fold in sorted(lacks) if lacks[fold] == sizes[fold]]
    places = [f"all of {inflected(len(whole), 'fold[s]')} {', '.join(whole)}"] if whole else []
    places += [f"{n} in fold {fold}" for fold, n in sorted(lacks.items()) if n < sizes[fold]]
    where = f" ({'; '.join(places)})" if places else ""
    return (
        f"{len(missing)} of {counted(len(clips), 'clip[s]')} "
        f"{inflected(len(missing), '[has|have]')} no audio file{where}, "
        f"such as {absent[0]}. Import again when it is there."
    )


def _in_folds(clips: pa.Table, folds: Folds, chosen: str, notes: list[str]) -> pa.Table:
    if not folds:
        raise InputError("This format has no official folds. Leave --folds out.")
    split_of, there = splits.parse_folds(chosen), sorted(set(folds.values()))
    if unknown := sorted(split_of.keys() - there):
        raise InputError(f"There is no fold {unknown[0]}, only {', '.join(map(str, there))}.")
    placed = [split_of.get(folds[clip_id]) for clip_id in clips["clip_id"].to_pylist()]
    if unplaced := placed.count(None):
        note = "clip[s] [is in a|are in] fold[s] that --folds does not name, and [was|were]"
        notes.append(f"{counted(unplaced, note)} left out.")
    return clip_table.replaced(clips, split=placed).filter(pc.field("split").is_valid())


def _in_one_spelling(clips: pa.Table) -> pa.Table:
    sets, which = clip_table.label_sets(clips)
    written = dict.fromkeys(label for labels in sets for label in labels)
    first = spellings(map(visible, written))
    spelling = {label: first[label_key(label)] for label in written}
    tidy = [sorted({spelling[label] for label in labels}) for labels in sets]
    return clip_table.replaced(clips, labels=pa.array(tidy, clips["labels"].type).take(which))


def _with_stored_paths(workspace: Workspace, clips: pa.Table) -> pa.Table:
    """Paths that survive a move of the workspace, also where they name an item or a group."""
    if clips["path"].null_count == len(clips):
        return clips
    inside = f"{workspace.root}/"
    paths = [
        workspace.stored_path(Path(path)) if path and path.startswith(inside) else path
        for path in clips["path"].to_pylist()
    ]
    stored = pa.array(paths, pa.string())
    named = {
        name: pc.if_else(pc.equal(clips[name], clips["path"]).fill_null(False), stored, clips[name])
        for name in ("item_id", "group_id")
    }
    return clip_table.replaced(clips, path=stored, **named)
