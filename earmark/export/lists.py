"""Exports that are one CSV file, in the columns that `import csv` reads."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa

from earmark.datasets.catalog import SettledClip
from earmark.datasets.labels import WIDE_BAR
from earmark.datasets.lists import guarded
from earmark.export import privacy
from earmark.export.contents import Contents, Entry
from earmark.report.formats import write_csv
from earmark.report.redaction import holds_a_secret
from earmark.sources.addresses import item_at
from earmark.sources.sites import soundcloud
from earmark.sources.source import BadAddress
from earmark.workspace import Workspace

_LIST = "clips.csv"


def write_ids(workspace: Workspace, contents: Contents, folder: Path) -> None:
    """Addresses, and times within the items."""
    contents.leave_out(_why_not_shared)
    contents.note(lambda e: e.clip.status == "unusable", "listed, though found gone or unusable")
    contents.note(
        lambda e: e.listed.pad_s and not (e.clip.recording or e.listed.duration_s),
        "widened but not fetched, so the window may run past the item's end",
    )
    contents.note(
        lambda e: e.clip.source != "sandbox" and privacy.is_on_a_private_network(e.clip.url or ""),
        "on a private network, whose addresses the list shows",
    )
    contents.note(
        lambda e: _item_when_read(e.clip) != e.clip.item_id,
        "an import will know the item by its address, and fetch it anew",
    )
    rows = (
        row(entry, _address(entry.clip), entry.clip.start_s, entry.clip.end_s)
        | {"duration": _seconds(_duration_s(entry)), "licence": entry.listed.licence}
        for entry in contents.entries
    )
    write_list(folder, rows)


def write_paths(workspace: Workspace, contents: Contents, folder: Path) -> None:
    """Files on this machine, and times within those files."""
    rows = (
        row(entry, str(workspace.root / entry.clip.recording_path), *entry.span_in_recording)
        | {"channel": entry.clip.recording_channel}
        for entry in contents.entries
    )
    write_list(folder, rows)


def row(entry: Entry, source: str, start_s: float, end_s: float | None) -> dict[str, object]:
    return {
        "source": source,
        "labels": _labels(entry.clip.labels),
        "id": privacy.public_id(entry.clip),
        "start": _seconds(start_s),
        "end": _seconds(end_s),
        "split": entry.clip.split,
        "group": entry.group,
    }


def write_list(folder: Path, rows: Iterable[Mapping[str, object]]) -> None:
    with (folder / _LIST).open("w", encoding="utf-8", newline="") as file:
        write_csv(pa.Table.from_pylist(list(rows)), file)


def _why_not_shared(clip: SettledClip) -> str | None:
    if not clip.url:
        return "only a local file, with no address. `--as audio` and `--as paths` take those"
    if holds_a_secret(clip.url):
        return "the address holds a password or a key"
    return None if _item_when_read(clip) else "the address leads to no single item"


def _address(clip: SettledClip) -> str:
    url = clip.url or ""
    return soundcloud.link_with_id(url, clip.item_id) if clip.source == "soundcloud" else url


def _item_when_read(clip: SettledClip) -> str | None:
    try:
        item = item_at(_address(clip))
    except BadAddress:
        return None
    return item.id if item else None


def _duration_s(entry: Entry) -> float | None:
    """As it was listed, unless the recording has since proved longer."""
    duration_s, clip = entry.listed.duration_s, entry.clip
    fits = duration_s and clip.start_s < duration_s and (clip.end_s or 0) <= duration_s
    return duration_s if fits else None


def _labels(labels: Iterable[str]) -> str:
    cell = "|".join(label.replace("|", WIDE_BAR) for label in labels)
    # A last bar adds no label. It gets "-hum" its guard, and tells "#N/A" from a spreadsheet's.
    return f"{cell}|" if cell.startswith(("-", "#")) and guarded(cell) == cell else cell


def _seconds(value: float | None) -> str:
    """With every digit, so that votes on a span still match it."""
    return "" if value is None else np.format_float_positional(value, trim="-")
