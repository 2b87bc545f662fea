"""A Hugging Face audio folder: for each split, the cut clips and a table that describes them."""

import os
import shutil
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from rich.filesize import decimal

from earmark.audio.decode import UnreadableAudio
from earmark.audio.features import recording_of
from earmark.audio.resample import FLAC_BYTES_PER_S
from earmark.errors import DiskFullError
from earmark.export import cutting, lists
from earmark.export.contents import Contents, Entry
from earmark.progress import counted, progress
from earmark.workspace import Workspace
from earmark.workspace.keys import key_of
from earmark.workspace.settings_file import read_settings

_FOLDERS = {"train": "train", "val": "validation", "test": "test"}
# Stated, because `datasets` refuses splits whose columns it would guess differently.
_METADATA = pa.schema(
    {
        "file_name": pa.string(),
        "labels": pa.list_(pa.string()),
        **dict.fromkeys(("clip_id", "group_id", "url"), pa.string()),
        **dict.fromkeys(("start_s", "end_s"), pa.float64()),
        **dict.fromkeys(("title", "uploader", "licence"), pa.string()),
    }
)


def write(workspace: Workspace, contents: Contents, folder: Path) -> None:
    lost = _cut_all(workspace, contents, folder)
    contents.leave_out(lambda clip: "no longer decodes" if clip.recording in lost else None)
    for split, name in _FOLDERS.items():
        if rows := [_described(e) for e in contents.entries if e.clip.split == split]:
            with (folder / name / "metadata.parquet").open("wb") as file:
                pq.write_table(pa.Table.from_pylist(rows, _METADATA), file)
    lists.write_list(folder, contents, lambda entry: lists.place(str(_file(entry)), 0, None))


def _cut_all(workspace: Workspace, contents: Contents, folder: Path) -> set[str]:
    """Returns the recordings that could not be read."""
    by_recording: dict[str, list[Entry]] = defaultdict(list)
    for entry in contents.entries:
        by_recording[entry.clip.recording].append(entry)
    _require_room(contents, folder)

    def is_cut(entries: list[Entry]) -> bool:
        spans = {folder / _file(entry): entry.span_in_recording for entry in entries}
        try:
            cutting.cut(recording_of(workspace, entries[0].clip), spans)
        except UnreadableAudio:
            for file in spans:
                file.unlink(missing_ok=True)
            return False
        return True

    lost, total = set(), len(contents.entries)
    pool = ThreadPoolExecutor(read_settings(workspace).machine.workers or os.cpu_count())
    try:
        title = f"Cutting {counted(total, 'clip[s]')} of {contents.dataset}"
        with progress(title, total) as advance:
            outcomes = pool.map(is_cut, by_recording.values())
            for recording, was_cut in zip(by_recording, outcomes, strict=True):
                if not was_cut:
                    lost.add(recording)
                advance(len(by_recording[recording]))
    finally:
        pool.shutdown(cancel_futures=True)
    return lost


def _require_room(contents: Contents, folder: Path) -> None:
    seconds = sum(entry.clip.end_s - entry.clip.start_s for entry in contents.entries)
    needed, free = int(seconds * FLAC_BYTES_PER_S), shutil.disk_usage(folder).free
    if needed > free:
        raise DiskFullError(
            f"The audio of {contents.dataset} needs about {decimal(needed)}, but that disk has "
            f"{decimal(free)} free. Choose another, or copy nothing with --as paths."
        )


def _file(entry: Entry) -> Path:
    """Hexadecimal, so that no id makes a path, or a word that `datasets` takes for a split."""
    return Path(_FOLDERS[entry.clip.split], f"{key_of(entry.clip.clip_id)}.flac")


def _described(entry: Entry) -> dict[str, object]:
    clip, listed = entry.clip, entry.listed
    return {
        "file_name": _file(entry).name,
        "labels": clip.labels,
        "clip_id": entry.id,
        "group_id": entry.group,
        "url": entry.url,
        "start_s": clip.start_s,
        "end_s": clip.end_s,
        "title": listed.title,
        "uploader": listed.uploader,
        "licence": listed.licence,
    }
