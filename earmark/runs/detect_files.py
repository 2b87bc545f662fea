"""Detecting events in audio or video files that belong to no dataset."""

import logging
import os
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from earmark.audio.decode import Damage, Samples, UnreadableAudioError, to_mono
from earmark.audio.resample import Recording
from earmark.audio.verify import open_measured, verify
from earmark.runs import networks
from earmark.runs.event_log import Event
from earmark.runs.streaming import EventMerger, SegmentScorer, StreamEvent, model_samples
from earmark.workspace.keys import key_of

log = logging.getLogger(__name__)

_BATCH_S = 120  # Scored at once: enough for every core, and little is spent on context.
_COLUMNS = pa.schema(
    {
        "clip_id": pa.string(),
        "start_s": pa.float64(),
        "end_s": pa.float64(),
        "label": pa.string(),
        "score": pa.float64(),
    }
)


@dataclass(frozen=True)
class ScannedFile:
    found: list[Event]  # By start, then label.
    duration_s: float
    damage: Damage | None


def display_name(file: str) -> str:
    """A file's name as text, even where its bytes are not UTF-8."""
    return os.fsencode(file).decode(errors="backslashreplace")


def detect_file(
    file: str, run_folder: Path, thresholds: Sequence[float], channel: int | None, device: str
) -> pa.Table:
    """The events of `scan_file` as a table, with a warning if the file is damaged."""
    scanned = scan_file(file, run_folder, thresholds, channel, device)
    if scanned.damage:
        _warn_of_damage(file, scanned.damage, scanned.duration_s)
    rows = [{"clip_id": display_name(file), **event._asdict()} for event in scanned.found]
    return pa.Table.from_pylist(rows, _COLUMNS)


def scan_file(
    file: str, run_folder: Path, thresholds: Sequence[float], channel: int | None, device: str
) -> ScannedFile:
    """Decode and score a file in one pass. Raises `UnreadableAudioError`.

    There is a threshold for each of the run's labels. `channel` counts from 1.
    """
    [scanned] = scan_at_thresholds(file, run_folder, [thresholds], channel, device)
    return scanned


def scan_at_thresholds(
    file: str,
    run_folder: Path,
    threshold_sets: Sequence[Sequence[float]],
    channel: int | None,
    device: str,
) -> list[ScannedFile]:
    """`scan_file` for each set of thresholds, though the file is scored only once."""
    path = _readable(file)
    network = networks.load(run_folder, device)
    scorer, spec = SegmentScorer(network), network.spec
    events_of: dict[EventMerger, list[StreamEvent]] = {
        EventMerger(network, thresholds): [] for thresholds in threshold_sets
    }
    with open_measured(path) as (audio, measured):
        _require_channel(channel, audio.channels)
        mono = (to_mono(block, channel - 1 if channel else None) for block in audio.blocks)
        blocks = model_samples(mono, audio.rate, spec)
        size = _BATCH_S * spec.rate
        with closing(_batches_ahead(blocks, size)) as batches:
            for batch in batches:
                if len(batch) < size:  # The last one is scored in one pass with the end.
                    scorer.append(batch)
                    continue
                scores = scorer.feed(batch)
                for merger, events in events_of.items():
                    events += merger.feed(scores)
    if not channel and measured.channel is not None:  # The mean of its channels cancels out.
        return scan_at_thresholds(file, run_folder, threshold_sets, measured.channel + 1, device)
    duration_s, scores = measured.duration_s, scorer.rest(measured.duration_s)
    return [
        ScannedFile(_ended(events + merger.finish(scores, duration_s)), duration_s, audio.damage)
        for merger, events in events_of.items()
    ]


def _ended(events: Sequence[StreamEvent]) -> list[Event]:
    ended = [Event(e.start_s, e.end_s, e.label, e.score) for e in events if e.end_s is not None]
    return sorted(ended, key=lambda event: (event.start_s, event.label))


def open_recording(file: str | Path, channel: int | None = None) -> Recording:
    """Measure a file without scoring it. Raises `UnreadableAudioError`."""
    audio = verify(path := _readable(file))
    _require_channel(channel, audio.channels)
    if audio.damage:
        _warn_of_damage(str(file), audio.damage, audio.duration_s)
    # A chosen channel is other audio than the file's mean.
    its_id = key_of(audio.sha256, channel) if channel else audio.sha256
    index = channel - 1 if channel else audio.channel
    return Recording(its_id, path, audio.duration_s, index, audio.damage is not None)


def _readable(file: str | Path) -> Path:
    path = Path(file)
    if not os.access(path, os.R_OK):
        raise UnreadableAudioError("is missing, or may not be read")
    if not path.is_file():
        raise UnreadableAudioError("is a folder" if path.is_dir() else "is not a regular file")
    return path


def _require_channel(channel: int | None, n_channels: int) -> None:
    if channel and channel > n_channels:
        raise UnreadableAudioError(f"has no channel {channel}, only {n_channels}")


def _warn_of_damage(file: str, damage: Damage, duration_s: float) -> None:
    used = f"The {duration_s:.1f} s that can be read are used."
    log.warning("%s %s. %s", display_name(file), damage, used)


def _batches_ahead(blocks: Iterator[Samples], size: int) -> Generator[Samples]:
    """Join blocks to at least `size` samples. A thread decodes one batch while the last is used."""

    def next_batch() -> Samples:
        batch, length = [np.zeros(0, np.float32)], 0
        while length < size and (block := next(blocks, None)) is not None:
            batch.append(block)
            length += len(block)
        return np.concatenate(batch)

    with ThreadPoolExecutor(1, "decode") as thread:
        batch = next_batch()
        while len(batch):
            following = thread.submit(next_batch)
            yield batch
            batch = following.result()
