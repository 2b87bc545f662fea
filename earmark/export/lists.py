"""Exports that are one CSV file, in the columns that `import csv` reads."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from earmark.datasets.catalog import SettledClip
from earmark.datasets.lists.label_cells import LabelCells, joined
from earmark.datasets.origin import LABELLED_BY_QUERY, SIMULATED
from earmark.export.contents import Contents, Entry
from earmark.export.privacy import Privacy, is_on_a_private_network
from earmark.report.formats import write_csv
from earmark.sources.addresses import item_at
from earmark.sources.sites import soundcloud
from earmark.sources.source import BadAddress
from earmark.workspace import Workspace
from earmark.workspace.keys import file_name, key_of

Row = dict[str, object]

_LIST = "clips.csv"
_IN_ORDER: Row = dict.fromkeys(("source", "labels", "id", "start", "end", "split", "group"))


def write_ids(workspace: Workspace, contents: Contents, folder: Path) -> None:
    """Addresses, and times within the items."""
    contents.leave_out(partial(_why_not_shared, contents.privacy))
    contents.note(lambda e: e.clip.status == "unusable", "listed, though found gone or unusable")
    contents.note(
        lambda e: e.listed.pad_s and not (e.clip.recording or e.listed.duration_s),
        "widened but not fetched, so the window may run past the item's end",
    )
    contents.note(
        lambda e: e.clip.source != "sandbox" and is_on_a_private_network(e.clip.url or ""),
        "on a private network, whose addresses the list shows",
    )
    contents.note(
        lambda e: _item_when_read(e.clip, e.url) != e.clip.item_id,
        "an import will know the item by its address, and fetch it anew",
    )

    def located(entry: Entry) -> Row:
        clip = entry.clip
        more = {"duration": _seconds(_duration_s(entry)), "licence": entry.listed.licence}
        return place(_address(clip, entry.url), clip.start_s, clip.end_s) | more

    write_list(folder, contents, located)


def write_paths(workspace: Workspace, contents: Contents, folder: Path) -> None:
    """Files on this machine, and times within those files."""

    def located(entry: Entry) -> Row:
        file = workspace.root / entry.clip.recording_path
        if name := _safer_name(entry):
            if not (folder / name).exists():
                shutil.copyfile(file, folder / name)
            file = Path(name)
        return place(str(file), *entry.span_in_recording) | {
            "channel": entry.clip.recording_channel
        }

    write_list(folder, contents, located)
    contents.note(_safer_name, "copied here, because the download's name may hold a secret")


def place(source: str, start_s: float, end_s: float | None) -> Row:
    return {"source": source, "start": _seconds(start_s), "end": _seconds(end_s)}


def write_list(folder: Path, contents: Contents, located: Callable[[Entry], Row]) -> None:
    """`located` gives a clip's `place`, and any columns that are this form's own."""
    labels = LabelCells(lambda: (joined(entry.clip.labels) for entry in contents.entries))

    def row(entry: Entry) -> Row:
        clip = entry.clip
        ours = {"labels": labels.write(clip.labels), "id": entry.id, "split": clip.split}
        marks = {SIMULATED: clip.source == "sandbox", LABELLED_BY_QUERY: contents.labelled_by_query}
        marked = "|".join(mark for mark, applies in marks.items() if applies)
        return _IN_ORDER | ours | {"group": entry.group} | located(entry) | {"marks": marked}

    with (folder / _LIST).open("w", encoding="utf-8", newline="") as file:
        write_csv(pa.Table.from_pylist(list(map(row, contents.entries))), file)


def _safer_name(entry: Entry) -> str | None:
    """For a download that an earlier release named after the end of its link, secret and all."""
    clip, file = entry.clip, Path(entry.clip.recording_path)
    name = file_name(clip.item_id) + file.suffix
    is_older = file.stem.endswith(key_of(clip.item_id)) and file.name != name
    return name if is_older and clip.url != entry.url else None


def _why_not_shared(privacy: Privacy, clip: SettledClip) -> str | None:
    if not clip.url:
        return "only a local file, with no address. `--as audio` and `--as paths` take those"
    if not (url := privacy.url(clip)):
        return "the address may hold a secret. If it is public, name its host with `--public-host`"
    return None if _item_when_read(clip, url) else "the address leads to no single item"


def _address(clip: SettledClip, url: str | None) -> str:
    url = url or ""
    return soundcloud.link_with_id(url, clip.item_id) if clip.source == "soundcloud" else url


def _item_when_read(clip: SettledClip, url: str | None) -> str | None:
    try:
        item = item_at(_address(clip, url))
    except BadAddress:
        return None
    return item.id if item else None


def _duration_s(entry: Entry) -> float | None:
    """As it was listed, unless the recording has since proved longer."""
    duration_s, clip = entry.listed.duration_s, entry.clip
    fits = duration_s and clip.start_s < duration_s and (clip.end_s or 0) <= duration_s
    return duration_s if fits else None


def _seconds(value: float | None) -> str:
    """With every digit, so that votes on a span still match it."""
    return "" if value is None else np.format_float_positional(value, trim="-")
