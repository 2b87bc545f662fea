"""An annotation table: earmark's own CSV, or any other form that `annotations` reads."""

from dataclasses import replace
from math import isclose
from pathlib import Path

from earmark.datasets.annotations import AnnotationReader
from earmark.datasets.catalog import LABELLED_BY_QUERY, SIMULATED
from earmark.datasets.csv_cells import BadRow, Cells, parse_seconds
from earmark.datasets.manifest import SPLIT_NAMES, ClipManifest, ImportOptions
from earmark.progress import pluralise
from earmark.workspace.schemas.datasets import Clip

_ROUNDING_S = 0.011  # Times are often written to two decimals.


def read(path: Path, options: ImportOptions) -> ClipManifest:
    clips: dict[str, Clip] = {}

    def add(listed: Clip, cells: Cells) -> bool:
        clip = _with_other_columns(listed, cells)
        first = clips.setdefault(clip.clip_id, clip)
        if first is not clip:
            if replace(first, labels=clip.labels) != clip:
                raise BadRow(f'an earlier row has the clip "{clip.clip_id}" too, with other values')
            clips[clip.clip_id] = replace(first, labels=first.labels + clip.labels)
        return LABELLED_BY_QUERY in cells["marks"].lower()

    by_query = AnnotationReader(path, options.workspace).read(add)
    repeats = len(by_query) - len(clips)
    note = pluralise(
        repeats, "row[s] [repeats|repeat] a clip. [Its|Their] labels were added to it."
    )
    return ClipManifest(
        _without_clip_lengths(list(clips.values())),
        notes=[note] if repeats else [],
        labelled_by_query=any(by_query),
    )


def _with_other_columns(clip: Clip, cells: Cells) -> Clip:
    if cells["split"] and cells["split"].lower() not in SPLIT_NAMES:
        raise BadRow(f'split is "{cells["split"]}". It should be train, val, test or empty')
    # A sandbox URL is recognised by itself, but an exported file needs the mark.
    is_simulated = clip.path and SIMULATED in cells["marks"].lower()
    clip = replace(
        clip,
        clip_id=cells["id"] or clip.clip_id,
        source="sandbox" if is_simulated else clip.source,
        group_id=cells["group"] or clip.group_id,
        split=SPLIT_NAMES.get(cells["split"].lower()),
        duration_s=parse_seconds(cells, "duration"),
    )
    if clip.duration_s is None:
        return clip
    if cells["start"] and not cells["end"]:
        raise BadRow(
            f"duration ({cells['duration']}) may be the length of the clip or of the whole item. "
            "Give the clip's end too, in a column titled end"
        )
    if clip.duration_s <= clip.start_s and not _duration_is_clip_length(clip):
        raise BadRow(
            f"start ({cells['start'] or 0}) is not within duration ({cells['duration']}), "
            "which is the length of the whole item"
        )
    return clip


def _without_clip_lengths(clips: list[Clip]) -> list[Clip]:
    """Drop `duration` where it is just end minus start, and so is not the item's length."""
    timed = [clip for clip in clips if clip.duration_s is not None]
    all_are_clip_lengths = any(clip.start_s for clip in timed) and all(
        map(_duration_is_clip_length, timed)
    )
    return [
        replace(clip, duration_s=None)
        if clip.duration_s and (all_are_clip_lengths or clip.duration_s <= clip.start_s)
        else clip
        for clip in clips
    ]


def _duration_is_clip_length(clip: Clip) -> bool:
    if not (clip.end_s and clip.duration_s):
        return False
    return isclose(clip.end_s - clip.start_s, clip.duration_s, abs_tol=_ROUNDING_S)
