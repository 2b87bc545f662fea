"""Export as `clips.csv`, in the columns that `import csv` reads."""

import shutil
from collections.abc import Callable, Mapping
from functools import cache, lru_cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from earmark.datasets.catalog import LABELLED_BY_QUERY, SIMULATED
from earmark.datasets.csv_cells import LabelCodec, join_labels
from earmark.export.contents import ExportContents, ExportedClip, is_private_address
from earmark.report.formats import write_csv
from earmark.sources.sites import soundcloud
from earmark.sources.source import BadAddress
from earmark.sources.urls import item_at
from earmark.workspace import WorkspaceDir
from earmark.workspace.keys import key_of, safe_file_name
from earmark.workspace.schemas.datasets import ResolvedClip

Row = dict[str, object]

_FILE_NAME = "clips.csv"
_BATCH_ROWS = 10_000
_COLUMN_ORDER: Row = dict.fromkeys(("source", "labels", "id", "start", "end", "split", "group"))


def write_ids(workspace: WorkspaceDir, contents: ExportContents, folder: Path) -> None:
    """`--as ids`: URLs, and times within the items."""
    other_item_ids = {
        entry.clip.clip_id: item_id
        for entry in contents.entries
        if (item_id := _reimported_item_id(entry.clip, entry.url)) != entry.clip.item_id
    }
    contents.exclude(partial(_why_not_shared, other_item_ids))
    contents.add_note(
        lambda e: e.clip.status == "unusable", "listed, though found gone or unusable"
    )
    contents.add_note(
        lambda e: e.metadata.pad_s and not (e.clip.recording or e.metadata.duration_s),
        "widened but not fetched, so the window may run past the item's end",
    )
    contents.add_note(
        lambda e: e.clip.source != "sandbox" and is_private_address(e.clip.url or ""),
        "on a private network, whose addresses the manifest shows",
    )
    contents.add_note(
        lambda e: e.clip.clip_id in other_item_ids,
        "an import will know the item by its address, and fetch it anew",
    )

    def locate(entry: ExportedClip) -> Row:
        clip = entry.clip
        more = {"duration": _format_seconds(_duration_s(entry)), "licence": entry.metadata.licence}
        return source_columns(_address(clip, entry.url), clip.start_s, clip.end_s) | more

    write_list(folder, contents, locate)


def write_paths(workspace: WorkspaceDir, contents: ExportContents, folder: Path) -> None:
    """`--as paths`: files on this machine, and times within those files."""

    def locate(entry: ExportedClip) -> Row:
        file = workspace.root / entry.clip.recording_path
        if name := _redacted_file_name(entry):
            if not (folder / name).exists():
                shutil.copyfile(file, folder / name)
            file = Path(name)
        return source_columns(str(file), *entry.span_in_recording) | {
            "channel": entry.clip.recording_channel
        }

    write_list(folder, contents, locate)
    contents.add_note(
        _redacted_file_name, "copied here, because the download's name may hold a secret"
    )


def source_columns(source: str, start_s: float, end_s: float | None) -> Row:
    return {"source": source, "start": _format_seconds(start_s), "end": _format_seconds(end_s)}


def write_list(
    folder: Path, contents: ExportContents, locate: Callable[[ExportedClip], Row]
) -> None:
    """Write the CSV. `locate` gives a clip's `source_columns`, and any others of this format."""
    entries = contents.entries
    labels_cell = cache(LabelCodec(lambda: (join_labels(e.clip.labels) for e in entries)).write)
    has_credits = any(entry.credit for entry in entries)

    def row(entry: ExportedClip) -> Row:
        clip = entry.clip
        columns = {"labels": labels_cell(clip.labels), "id": entry.id, "split": clip.split}
        marks = {SIMULATED: clip.source == "sandbox", LABELLED_BY_QUERY: contents.labelled_by_query}
        marked = "|".join(mark for mark, applies in marks.items() if applies)
        credit = {"credit": entry.credit} if has_credits else {}
        located = _COLUMN_ORDER | columns | {"group": entry.group} | locate(entry)
        return located | credit | {"marks": marked}

    with (folder / _FILE_NAME).open("w", encoding="utf-8", newline="") as file:
        for first in range(0, len(entries), _BATCH_ROWS):
            rows = list(map(row, entries[first : first + _BATCH_ROWS]))
            write_csv(pa.Table.from_pylist(rows), file, header=not first)


def _redacted_file_name(entry: ExportedClip) -> str | None:
    """A new name for a download that an earlier release named after a URL with a secret."""
    clip, file = entry.clip, Path(entry.clip.recording_path)
    name = safe_file_name(clip.item_id) + file.suffix
    is_older = file.stem.endswith(key_of(clip.item_id)) and file.name != name
    return name if is_older and clip.url != entry.url else None


def _why_not_shared(other_item_ids: Mapping[str, str | None], entry: ExportedClip) -> str | None:
    """`other_item_ids` has, by clip, the item that an import would find instead of its own."""
    clip = entry.clip
    if not clip.url:
        return "only a local file, with no address. `--as audio` and `--as paths` take those"
    if not entry.url:
        return "the address may hold a secret. If it is public, name its host with `--public-host`"
    has_item = other_item_ids.get(clip.clip_id, clip.item_id)
    return None if has_item else "the address leads to no single item"


def _address(clip: ResolvedClip, url: str | None) -> str:
    url = url or ""
    return soundcloud.link_with_id(url, clip.item_id) if clip.source == "soundcloud" else url


def _reimported_item_id(clip: ResolvedClip, url: str | None) -> str | None:
    try:
        item = item_at(_address(clip, url))
    except BadAddress:
        return None
    return item.id if item else None


def _duration_s(entry: ExportedClip) -> float | None:
    """The item's listed duration, unless the clip has since turned out to reach beyond it."""
    duration_s, clip = entry.metadata.duration_s, entry.clip
    fits = duration_s and clip.start_s < duration_s and (clip.end_s or 0) <= duration_s
    return duration_s if fits else None


@lru_cache(maxsize=1024)
def _format_seconds(value: float | None) -> str:
    """At full precision, so that votes on a span still match it after an import."""
    return "" if value is None else np.format_float_positional(value, trim="-")
