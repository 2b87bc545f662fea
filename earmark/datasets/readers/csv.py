"""earmark's own CSV: a `source` and its `labels`, and optionally a span, split and group."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Final
from unicodedata import normalize

from earmark.datasets.files import recording_of
from earmark.datasets.labels import WIDE_BAR
from earmark.datasets.lists import BadRow, Cells, Columns, read_table, seconds, span
from earmark.datasets.readers.listing import SPLIT_NAMES, Listing, Options, local_clip, span_id
from earmark.progress import counted
from earmark.sources.addresses import item_at
from earmark.sources.source import BadAddress
from earmark.workspace.rows.datasets import Clip

COLUMNS = Columns(
    required=["source", "labels"],
    optional=["id", "start", "end", "duration", "split", "group"],
    aliases={
        "label": "labels",
        "clip_id": "id",
        "group_id": "group",
        **{
            f"{time}_{unit}": time
            for time in ("start", "end", "duration")
            for unit in ("s", "sec", "seconds", "time")
        },
    },
)
_FORMS: Final = ("NFC", "NFD")


def read(path: Path, options: Options) -> Listing:
    clips: dict[str, Clip] = {}

    def add(cells: Cells) -> None:
        clip = _parse(cells, path.parent)
        first = clips.setdefault(clip.clip_id, clip)
        if first is clip:
            return
        if replace(first, labels=clip.labels) != clip:
            raise BadRow(f'an earlier row has the clip "{clip.clip_id}" too, with other values')
        clips[clip.clip_id] = replace(first, labels=first.labels + clip.labels)

    repeats = len(read_table(path, COLUMNS, add)) - len(clips)
    note = counted(repeats, "row[s] [repeats|repeat] a clip. [Its|Their] labels were added to it.")
    return Listing(list(clips.values()), notes=[note] if repeats else [])


def _parse(cells: Cells, folder: Path) -> Clip:
    start_s, end_s = span(cells, "start", "end")
    duration_s = seconds(cells, "duration")
    if duration_s is not None and duration_s <= start_s:
        raise BadRow(
            f"start ({cells['start'] or 0}) is not within duration ({cells['duration']}), "
            "which is the length of the whole item"
        )
    if cells["split"] and cells["split"].lower() not in SPLIT_NAMES:
        raise BadRow(f'split is "{cells["split"]}". It should be train, val, test or empty')
    whole = whole_item(cells["source"], folder)
    labels = map(str.strip, cells["labels"].split("|"))
    return replace(
        whole,
        clip_id=cells["id"] or span_id(whole.clip_id, start_s, end_s),
        labels=tuple(label.replace(WIDE_BAR, "|") for label in labels if label),
        group_id=cells["group"] or whole.group_id,
        split=SPLIT_NAMES.get(cells["split"].lower()),
        start_s=start_s,
        end_s=end_s,
        duration_s=duration_s,
    )


def whole_item(source: str, folder: Path) -> Clip:
    if not source:
        raise BadRow("source is empty")
    # Windows writes backslashes, and macOS writes an accent apart from its letter.
    slashed = source.replace("\\", "/")
    for spelling in dict.fromkeys([source, slashed, *(normalize(f, slashed) for f in _FORMS)]):
        file = folder / os.path.expanduser(spelling)  # noqa: PTH111, which raises on "~draft.wav"
        if os.path.isfile(file):  # noqa: PTH113, which raises on a long URL
            return local_clip(Path(spelling).as_posix(), file, (), recording_of(file))
    try:
        item = item_at(source)
    except BadAddress as error:
        raise BadRow(str(error)) from None
    if item is None:
        raise BadRow(f'no file {file}, and "{source}" is neither a URL nor a YouTube id')
    return Clip(item.id, item.id, item.source, (), item.id, url=item.url)
