"""From a reader's listing to a version of a dataset. No audio is opened here."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from earmark.datasets import catalog, splits
from earmark.datasets.catalog import Draft
from earmark.datasets.labels import label_key, spellings
from earmark.datasets.readers import READERS, options_of
from earmark.datasets.readers.listing import Listing, Options
from earmark.errors import InputError, did_you_mean
from earmark.workspace import Workspace
from earmark.workspace.rows.datasets import Clip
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
    absent = {p for p in {clip.path for clip in clips} if p and not (workspace.root / p).exists()}
    if not all(clip.split for clip in clips):
        # Those with audio go first, so that a partial download is itself split in proportion.
        earlier = catalog.dealt_before(workspace, asked)
        present = [clip for clip in clips if clip.path not in absent]
        dealt = splits.deal(present, earlier, options.seed, listing.shares)
        if absent:
            dealt += [clip for clip in clips if clip.path in absent]
            dealt = splits.deal(dealt, earlier, options.seed, listing.shares)
        clips = sorted(dealt, key=lambda clip: clip.clip_id)

    if straddling := splits.straddling(clips):
        notes.append(
            f"{len(straddling)} groups have clips in more than one split, such as {straddling[0]}."
        )
    if background := sum(not clip.labels for clip in clips):
        notes.append(f"{background} clips have no label, and count as background.")
    if absent:
        notes.append(_missing(clips, absent, listing.folds))
    return catalog.save(workspace, asked, clips), notes


def _missing(clips: Sequence[Clip], absent: set[str], folds: Mapping[str, int]) -> str:
    missing = [clip for clip in clips if clip.path in absent]
    sizes = Counter(folds.get(clip.clip_id) for clip in clips)
    lacks = Counter(folds[clip.clip_id] for clip in missing if clip.clip_id in folds)
    whole = [str(fold) for fold in sorted(lacks) if lacks[fold] == sizes[fold]]
    places = [f"all of fold{'s' * (len(whole) > 1)} {', '.join(whole)}"] if whole else []
    places += [f"{n} in fold {fold}" for fold, n in sorted(lacks.items()) if n < sizes[fold]]
    where = f" ({'; '.join(places)})" if places else ""
    return (
        f"{len(missing)} of the {len(clips)} clips have no audio file{where}, "
        f"such as {missing[0].path}. Import again when it is there."
    )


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
