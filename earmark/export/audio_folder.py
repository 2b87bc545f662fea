"""Export as a Hugging Face audio folder: for each split, FLAC clips and `metadata.parquet`."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import soundfile
from rich.filesize import decimal

from earmark.audio.decode import SAMPLE_RATE, Samples, UnreadableAudioError
from earmark.audio.features import recording_of
from earmark.audio.resample import (
    Excerpt,
    ExcerptReader,
    Recording,
    as_16_bit,
    needs_resampling,
    resample,
)
from earmark.errors import DiskFullError
from earmark.export import clip_list
from earmark.export.contents import ExportContents, ExportedClip
from earmark.progress import pluralise, progress
from earmark.sources.licences import standard_name
from earmark.workspace import WorkspaceDir
from earmark.workspace.keys import key_of
from earmark.workspace.settings_file import read_settings

_FOLDERS = {"train": "train", "val": "validation", "test": "test"}
# An explicit schema, because `datasets` rejects splits whose inferred columns differ.
_METADATA = pa.schema(
    {
        "file_name": pa.string(),
        "labels": pa.list_(pa.string()),
        **dict.fromkeys(("clip_id", "group_id", "url"), pa.string()),
        **dict.fromkeys(("start_s", "end_s"), pa.float64()),
        **dict.fromkeys(("title", "uploader", "licence", "credit"), pa.string()),
    }
)

_FLAC_BYTES_PER_S = 60_000  # Two thirds of the raw rate, which real sound seldom passes.
_BLOCK_SAMPLES = 1 << 18


def write(workspace: WorkspaceDir, contents: ExportContents, folder: Path) -> None:
    unreadable = _cut_all(workspace, contents, folder)
    contents.exclude(lambda e: "no longer decodes" if e.clip.recording in unreadable else None)
    contents.add_note(
        lambda e: e.credit and not e.metadata.uploader,
        "the credit names no author, since none is known. See the item's page",
    )
    contents.add_note(
        lambda e: "-ND" in (standard_name(e.metadata.licence) or ""),
        "under a NoDerivatives licence, which may forbid sharing an excerpt",
    )
    for split, name in _FOLDERS.items():
        if rows := [_metadata_row(e) for e in contents.entries if e.clip.split == split]:
            with (folder / name / "metadata.parquet").open("wb") as file:
                pq.write_table(pa.Table.from_pylist(rows, _METADATA), file)
    clip_list.write_list(
        folder,
        contents,
        lambda entry: clip_list.source_columns(str(_relative_path(entry)), 0, None),
    )


def _cut_all(workspace: WorkspaceDir, contents: ExportContents, folder: Path) -> set[str]:
    """Write every clip's FLAC file. Returns the recordings that could not be decoded."""
    by_recording: dict[str, list[ExportedClip]] = defaultdict(list)
    for entry in contents.entries:
        by_recording[entry.clip.recording].append(entry)
    _require_disk_space(contents, folder)

    def try_cut(entries: list[ExportedClip]) -> bool:
        spans = {folder / _relative_path(entry): entry.span_in_recording for entry in entries}
        try:
            cut_spans(recording_of(workspace, entries[0].clip), spans)
        except UnreadableAudioError:
            for file in spans:
                file.unlink(missing_ok=True)
            return False
        return True

    unreadable, total = set(), len(contents.entries)
    pool = ThreadPoolExecutor(read_settings(workspace).machine.n_workers)
    try:
        title = f"Cutting {pluralise(total, 'clip[s]')} of {contents.dataset}"
        with progress(title, total) as advance:
            outcomes = pool.map(try_cut, by_recording.values())
            for recording, was_cut in zip(by_recording, outcomes, strict=True):
                if not was_cut:
                    unreadable.add(recording)
                advance(len(by_recording[recording]))
    finally:
        pool.shutdown(cancel_futures=True)
    return unreadable


def _require_disk_space(contents: ExportContents, folder: Path) -> None:
    seconds = sum(entry.clip.end_s - entry.clip.start_s for entry in contents.entries)
    needed, free = int(seconds * _FLAC_BYTES_PER_S), shutil.disk_usage(folder).free
    if needed > free:
        raise DiskFullError(
            f"The audio of {contents.dataset} needs about {decimal(needed)}, but that disk has "
            f"{decimal(free)} free. Choose another, or copy nothing with --as paths."
        )


def _relative_path(entry: ExportedClip) -> Path:
    """Named by a hash, so that no id is taken for a path, or by `datasets` for a split."""
    return Path(_FOLDERS[entry.clip.split], f"{key_of(entry.clip.clip_id)}.flac")


def _metadata_row(entry: ExportedClip) -> dict[str, object]:
    clip, metadata = entry.clip, entry.metadata
    return {
        "file_name": _relative_path(entry).name,
        "labels": clip.labels,
        "clip_id": entry.id,
        "group_id": entry.group,
        "url": entry.url,
        "start_s": clip.start_s,
        "end_s": clip.end_s,
        "title": metadata.title,
        "uploader": metadata.uploader,
        "licence": metadata.licence,
        "credit": entry.credit,
    }


def cut_spans(recording: Recording, spans: Mapping[Path, tuple[float, float]]) -> None:
    """Write each (start, end) span, in seconds, to its FLAC file, resampled as for training.

    The recording is decoded once, however many spans it has. Raises `UnreadableAudio`.
    """
    starts, ends = zip(*spans.values(), strict=True)
    excerpt = Excerpt.around(recording, min(starts), max(ends))
    with TemporaryDirectory(prefix="earmark-") as folder:
        if needs_resampling(excerpt, Path(folder)):
            resample(excerpt, Path(folder))
        audio = ExcerptReader(excerpt, Path(folder))
        with audio.file:
            for file, (start_s, end_s) in spans.items():
                start, stop = round(start_s * SAMPLE_RATE), round(end_s * SAMPLE_RATE)
                file.parent.mkdir(exist_ok=True)
                file.write_bytes(_encode_flac(audio, start, max(stop, start + 1)))


def _encode_flac(audio: ExcerptReader, start: int, stop: int) -> memoryview:
    """Encode in memory, because libsndfile can write to a full disk and report nothing.

    A span that would clip is peak-normalised.
    """

    def blocks() -> Iterator[Samples]:
        for first in range(start, stop, _BLOCK_SAMPLES):
            yield audio.read(first, min(first + _BLOCK_SAMPLES, stop))

    encoded = BytesIO()
    try:
        would_clip = audio.file.is_beyond_full_scale
        peak = max(np.abs(block).max() for block in blocks()) if would_clip else 1
        with soundfile.SoundFile(encoded, "w", SAMPLE_RATE, 1, "PCM_16", format="FLAC") as flac:
            for block in blocks():
                flac.write(as_16_bit(block / max(peak, 1)))
    except soundfile.LibsndfileError as error:
        raise UnreadableAudioError(f"cannot be decoded: {error.error_string}") from error
    return encoded.getbuffer()
