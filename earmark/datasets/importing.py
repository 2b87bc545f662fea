"""From a reader's listing to a version of a dataset. No audio is opened here."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from earmark.datasets import catalog, splits
from earmark.datasets.catalog import Draft
from earmark.datasets.labels import label_key, spellings
from earmark.datasets.readers import READERS, options_of
from earmark.datasets.readers.listing import Listing, Options
from earmark.errors import InputError, did_you_mean
from earmark.workspace import Workspace
from earmark.workspace.tables import Clip
from earmark.workspace.versions import Version


def draft(workspace: Workspace, name: str, format: str, path: Path, options: Options) -> Draft:
    if format not in READERS:
        hint = did_you_mean(format.lower(), READERS) or f" There are: {', '.join(READERS)}."
        raise InputError(f'No format "{format}".{hint}')
    for option, value in asdict(options).items():
        if value is not None and option not in options_of(format):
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


def import_dataset(
    workspace: Workspace, asked: Draft, path: Path, options: Options
) -> tuple[Version, list[str]]:
    """The version, and what the user should know about it."""
    listing = READERS[asked.recipe["format"]](path, options)
    [(commonest, uses)] = Counter(clip.clip_id for clip in listing.clips).most_common(1)
    if uses > 1:
        raise InputError(f'{path} holds the clip "{commonest}" {uses} times. Keep one.')

    notes = list(listing.notes)
    clips = _in_folds(listing, options.folds, notes) if options.folds else listing.clips
    if options.split:
        clips = [replace(clip, split=options.split) for clip in clips]
    clips = sorted(_tidied(workspace, clips), key=lambda clip: clip.clip_id)
    if not all(clip.split for clip in clips):
        clips = splits.deal(
            clips, catalog.dealt_before(workspace, asked), options.seed, listing.shares
        )

    if straddling := splits.straddling(clips):
        notes.append(
            f"{len(straddling)} groups have clips in more than one split, such as {straddling[0]}."
        )
    if background := sum(not clip.labels for clip in clips):
        notes.append(f"{background} clips have no label, and count as background.")
    if missing := [c.path for c in clips if c.path and not (workspace.root / c.path).exists()]:
        notes.append(f"{len(missing)} clips have no audio file, such as {missing[0]}.")
    return catalog.save(workspace, asked, clips), notes


def _in_folds(listing: Listing, folds: str, notes: list[str]) -> list[Clip]:
    if not listing.folds:
        raise InputError("This format has no official folds. Leave --folds out.")
    split_of, there = splits.parse_folds(folds), sorted(set(listing.folds.values()))
    if unknown := sorted(split_of.keys() - there):
        raise InputError(f"There is no fold {unknown[0]}, only {', '.join(map(str, there))}.")
    placed = [replace(c, split=split_of.get(listing.folds[c.clip_id])) for c in listing.clips]
    if unplaced := sum(not clip.split for clip in placed):
        notes.append(
            f"{unplaced} clips are in folds that --folds does not name, and were left out."
        )
    return [clip for clip in placed if clip.split]


def _tidied(workspace: Workspace, clips: Sequence[Clip]) -> list[Clip]:
    """One spelling for each label, and paths that survive a move of the workspace."""
    spelling = spellings(label for clip in clips for label in clip.labels)
    tidy_labels = {
        labels: tuple(sorted({spelling[label_key(label)] for label in labels}))
        for labels in {clip.labels for clip in clips}
    }

    def tidy(clip: Clip) -> Clip:
        if clip.path and (stored := workspace.stored_path(Path(clip.path))) != clip.path:
            clip = replace(
                clip,
                path=stored,
                item_id=stored if clip.item_id == clip.path else clip.item_id,
                group_id=stored if clip.group_id == clip.path else clip.group_id,
            )
        labels = tidy_labels[clip.labels]
        return clip if labels == clip.labels else replace(clip, labels=labels)

    return list(map(tidy, clips))
