"""Importing a dataset: read its manifest, normalise, group and split its clips, and commit."""

import gc
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from earmark import sql
from earmark.datasets import catalog, clip_table, grouping, readers, splits
from earmark.datasets.catalog import DatasetSpec
from earmark.datasets.files import FREESOUND_PREFIX
from earmark.datasets.import_splits import split_import
from earmark.datasets.manifest import ImportOptions
from earmark.errors import InputError
from earmark.progress import inflect, pluralise, progress
from earmark.workspace import WorkspaceDir, clock, database
from earmark.workspace.label_keys import label_key, spellings, strip_invisible
from earmark.workspace.schemas import Rows, from_arrow
from earmark.workspace.schemas.datasets import AudioSignature
from earmark.workspace.settings_file import read_settings
from earmark.workspace.versions import Version

Folds = Mapping[str, int]
_COMMON_OPTIONS = ("channel", "no_group")


def import_spec(
    workspace: WorkspaceDir, name: str, format: str, path: Path, options: ImportOptions
) -> DatasetSpec:
    """Validate the options against the format, and describe the import."""
    accepted = (*readers.options_of(format), *_COMMON_OPTIONS)
    for option, value in asdict(options).items():
        if value is not None and option not in accepted:
            raise InputError(f"`import {format}` does not take --{option}. Leave it out.")
    if options.split and options.folds:
        raise InputError("--split and --folds both say where clips go. Give one of them.")
    folds = str(splits.parse_folds(options.folds)) if options.folds else None
    parameters = {
        key: workspace.stored_path(value.resolve()) if isinstance(value, Path) else value
        for key, value in {"path": path, **asdict(options)}.items()
        if value is not None
    }
    return DatasetSpec(name, {"made_by": "import", "format": format, **parameters}, folds=folds)


@contextmanager
def _gc_disabled() -> Iterator[None]:
    """Rows hold no reference cycles, and scanning millions for them takes a sixth of an import."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_gc_disabled()
def import_dataset(
    workspace: WorkspaceDir, spec: DatasetSpec, path: Path, options: ImportOptions
) -> tuple[Version, list[str]]:
    """Returns the version, and notes for the user."""
    manifest = readers.read(spec.recipe["format"], path, replace(options, workspace=workspace))
    spec = replace(spec, labelled_by_query=manifest.labelled_by_query)
    clips = clip_table.from_rows(manifest.clips)
    folds, fractions = manifest.folds, manifest.split_fractions
    notes = list(manifest.notes)
    del manifest  # Or its clips would stay in memory beside their sorted copy.
    if not len(clips):
        raise InputError(f"{path} holds no clips.")
    if options.folds:
        clips = _split_by_folds(clips, folds, options.folds, notes)
    if options.split:
        clips = clip_table.with_columns(clips, split=options.split)
    channel = options.channel - 1 if options.channel else None
    if channel is not None:
        clips = clip_table.with_columns(clips, channel=channel)
    clips = _with_stored_paths(workspace, _with_unified_spellings(clips)).sort_by("clip_id")
    if duplicates := clip_table.duplicates(clips["clip_id"]):
        raise InputError(f'{path} holds the clip "{duplicates[0]}" more than once. Keep one.')

    if not folds and (n_freesound := _count_freesound_files(clips)):
        notes.append(
            pluralise(n_freesound, "file[s] [is|are] grouped by [its|their] Freesound recording.")
        )
    ungrouped = _ungrouped_files(clips)
    signatures, unstored = _load_signatures(
        workspace, _files_needing_signatures(clips, bool(folds)), channel
    )
    clips = _with_groups(clips, ungrouped, signatures, options, notes)
    if leaking := _groups_in_several_splits(clips):
        groups = pluralise(len(leaking), "group[s] [has|have]")
        notes.append(f"{groups} clips in more than one split, such as {leaking[0]}.")
    if background := pc.sum(pc.equal(pc.list_value_length(clips["labels"]), 0)).as_py():
        notes.append(
            pluralise(background, "clip[s] [has|have] no label, and count[s|] as background.")
        )
    absent = [p for p in clip_table.distinct(clips["path"]) if not (workspace.root / p).exists()]
    if absent:
        notes.append(_missing_audio_note(clips, absent, folds))
    pa.default_memory_pool().release_unused()  # Free the unsorted copy before splitting.
    result = split_import(workspace, spec, clips, signatures, absent, fractions)
    # Before the commit, so that no version is without them.
    if unstored or result.audio_splits:
        workspace.create()
        tables: dict[str, Rows] = {"signatures": unstored, "audio_splits": result.audio_splits}
        workspace.store.append("signatures", tables)
    return catalog.save(workspace, spec, result.clips), notes + result.notes


def _count_freesound_files(clips: pa.Table) -> int:
    local = clips.filter(clips["path"].is_valid())
    named = local.filter(pc.starts_with(local["group_id"], FREESOUND_PREFIX))
    return len(clip_table.distinct(named["path"]))


def _files_needing_signatures(clips: pa.Table, is_published: bool) -> list[str]:
    """The files that still need a group or a split. A published dataset names its own groups."""
    needs_a_split = (
        pc.field("split").is_null() & pc.field("url").is_null() & pc.scalar(not is_published)
    )
    wanted = clips.filter(needs_a_split | (pc.field("path") == pc.field("group_id")))
    return clip_table.distinct(wanted["path"])


def _ungrouped_files(clips: pa.Table) -> dict[str, list[str]]:
    """The files that are in no group yet, by label. Background has the label ""."""
    ungrouped = clips.filter(pc.equal(clips["path"], clips["group_id"]))
    files: dict[str, dict[str, None]] = defaultdict(dict)
    for path, labels in zip(
        ungrouped["path"].to_pylist(), ungrouped["labels"].to_pylist(), strict=True
    ):
        for label in labels or [""]:
            files[label][path] = None
    return {label: list(paths) for label, paths in files.items()}


def _with_groups(
    clips: pa.Table,
    ungrouped: Mapping[str, list[str]],
    signatures: Mapping[str, AudioSignature],
    options: ImportOptions,
    notes: list[str],
) -> pa.Table:
    if not ungrouped:
        return clips
    group_of, links = grouping.group_files(ungrouped, signatures, find_slices=not options.no_group)
    notes += grouping.grouping_notes(ungrouped, group_of, links, can_opt_out=not options.no_group)
    groups = [group_of.get(group, group) for group in clips["group_id"].to_pylist()]
    return clip_table.with_columns(clips, group_id=groups)


def _groups_in_several_splits(clips: pa.Table) -> list[str]:
    """Only a list's own splits, or official folds, can divide a group."""
    placed = clips.select(["group_id", "split"]).drop_null()
    pairs = placed.group_by(placed.column_names).aggregate([])
    return clip_table.duplicates(pairs["group_id"].sort())


def _missing_audio_note(clips: pa.Table, absent: list[str], folds: Folds) -> str:
    missing = clips.filter(clip_table.is_in(clips["path"], absent))
    sizes = Counter(map(folds.get, clips["clip_id"].to_pylist()))
    n_missing = Counter(folds[each] for each in missing["clip_id"].to_pylist() if each in folds)
    whole = [str(fold) for fold in sorted(n_missing) if n_missing[fold] == sizes[fold]]
    places = [f"all of {inflect(len(whole), 'fold[s]')} {', '.join(whole)}"] if whole else []
    places += [f"{n} in fold {fold}" for fold, n in sorted(n_missing.items()) if n < sizes[fold]]
    where = f" ({'; '.join(places)})" if places else ""
    return (
        f"{len(missing)} of {pluralise(len(clips), 'clip[s]')} "
        f"{inflect(len(missing), '[has|have]')} no audio file{where}, "
        f"such as {absent[0]}. Import again when it is there."
    )


def _split_by_folds(clips: pa.Table, folds: Folds, chosen: str, notes: list[str]) -> pa.Table:
    if not folds:
        raise InputError("This format has no official folds. Leave --folds out.")
    split_of, available = splits.parse_folds(chosen), sorted(set(folds.values()))
    if unknown := sorted(split_of.keys() - available):
        raise InputError(f"There is no fold {unknown[0]}, only {', '.join(map(str, available))}.")
    placed = [split_of.get(folds[clip_id]) for clip_id in clips["clip_id"].to_pylist()]
    if unplaced := placed.count(None):
        note = "clip[s] [is in a|are in] fold[s] that --folds does not name, and [was|were]"
        notes.append(f"{pluralise(unplaced, note)} left out.")
    return clip_table.with_columns(clips, split=placed).filter(pc.field("split").is_valid())


def _with_unified_spellings(clips: pa.Table) -> pa.Table:
    sets, set_index = clip_table.label_sets(clips)
    written = dict.fromkeys(label for labels in sets for label in labels)
    first = spellings(map(strip_invisible, written))
    spelling = {label: first[label_key(label)] for label in written}
    unified = [sorted({spelling[label] for label in labels}) for labels in sets]
    return clip_table.with_columns(
        clips, labels=pa.array(unified, clips["labels"].type).take(set_index)
    )


def _with_stored_paths(workspace: WorkspaceDir, clips: pa.Table) -> pa.Table:
    """Make paths inside the workspace relative to it, also where they are item or group ids."""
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
    return clip_table.with_columns(clips, path=stored, **named)


def _load_signatures(
    workspace: WorkspaceDir, paths: Sequence[str], channel: int | None
) -> tuple[dict[str, AudioSignature], list[AudioSignature]]:
    """The signatures of the readable files by path, and those of them that are not stored yet.

    A stored signature is reused unless the file's size or modification time has changed.
    """
    if not paths:
        return {}, []
    from earmark.audio.signature import signature  # A list of URLs need not load the decoder.

    stats = {p: file.stat() for p in paths if os.access(file := workspace.root / p, os.R_OK)}
    stamps = {
        path: (stat.st_size, stat.st_mtime_ns) for path, stat in stats.items() if stat.st_size
    }
    stored = database.query(workspace, sql.query("signatures_of"), paths=list(stamps))
    known = {
        each.path: each
        for each in from_arrow(AudioSignature, stored)
        if stamps[each.path] == (each.bytes, each.modified_ns) and each.channel == channel
    }

    def compute(path: str) -> AudioSignature:
        digest, spectrum = signature(workspace.root / path, channel)
        return AudioSignature(
            path,
            *stamps[path],
            channel,
            clock.now(),
            digest,
            None if spectrum is None else spectrum.tobytes(),
        )

    new = []
    if unread := [path for path in stamps if path not in known]:
        title = (
            f"Reading {pluralise(len(unread), 'file[s]')}, to group and split them by their audio"
        )
        pool = ThreadPoolExecutor(read_settings(workspace).machine.n_workers)
        try:
            with progress(title, len(unread)) as advance:
                for each in pool.map(compute, unread):
                    new.append(each)
                    advance(1)
        finally:
            pool.shutdown(cancel_futures=True)
    return known | {each.path: each for each in new}, new
