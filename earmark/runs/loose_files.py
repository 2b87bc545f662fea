"""Timed events in files that belong to no dataset."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from earmark.audio import scratch_features
from earmark.audio.decode import UnreadableAudio
from earmark.audio.feature_cache import Frames
from earmark.audio.resample import Recording
from earmark.audio.verify import verify
from earmark.errors import EarmarkError
from earmark.nn.devices import DeviceUnavailable
from earmark.runs import card, events
from earmark.runs.segments import Detector, Span, floor_for

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _OneClip:
    frames: Frames

    @property
    def lengths(self) -> list[int]:
        return [len(self.frames)]

    def read(self, index: int) -> Frames:
        return self.frames


def shown(file: str) -> str:
    """A file's name as text, even where its bytes are not UTF-8."""
    return os.fsencode(file).decode(errors="backslashreplace")


def events_in(
    file: str, run_folder: Path, threshold: float | None, channel: int | None, device: str
) -> pa.Table:
    """The events of one file, as `events.merge` gives them. Raises `UnreadableAudio`.

    `channel` counts from 1.
    """
    its_card = card.read(run_folder)
    detector = Detector(run_folder, its_card, its_card.labels, floor_for(threshold))
    recording = _checked(file, channel)
    span = Span(shown(file), 0.0, recording.duration_s, 0.0)
    spec = its_card.spec
    with scratch_features.computed(recording, spec.frames(0, span.end_s), spec, device) as frames:
        try:
            [segments] = detector.score(_OneClip(frames), [span], device)
        except DeviceUnavailable as error:
            raise EarmarkError(f"machine.device: {error}") from None
    return events.merge(segments, threshold)


def _checked(file: str, channel: int | None) -> Recording:
    path = Path(file)
    if not os.access(path, os.R_OK):
        raise UnreadableAudio("is missing, or may not be read")
    if not path.is_file():
        raise UnreadableAudio("is a folder" if path.is_dir() else "is not a regular file")
    sound = verify(path)
    if channel and channel > sound.channels:
        raise UnreadableAudio(f"has no channel {channel}, only {sound.channels}")
    if sound.damage:
        used = f"The {sound.duration_s:.1f} s that can be read are used."
        log.warning("%s %s. %s", shown(file), sound.damage, used)
    chosen = channel - 1 if channel else sound.channel
    return Recording(sound.sha256, path, sound.duration_s, chosen, sound.damage is not None)
