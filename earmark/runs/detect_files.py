"""Detecting events in audio or video files that belong to no dataset."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from earmark.audio import features
from earmark.audio.decode import UnreadableAudioError
from earmark.audio.feature_cache import Frames
from earmark.audio.resample import Recording
from earmark.audio.verify import verify
from earmark.errors import EarmarkError
from earmark.nn.devices import DeviceUnavailableError
from earmark.runs import saved_model
from earmark.runs.detector import ClipSpan, Detector, merge_into_events

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _SingleClip:
    """One array of features, in the shape that inference takes."""

    frames: Frames

    @property
    def lengths(self) -> list[int]:
        return [len(self.frames)]

    def read(self, index: int) -> Frames:
        return self.frames


def display_name(file: str) -> str:
    """A file's name as text, even where its bytes are not UTF-8."""
    return os.fsencode(file).decode(errors="backslashreplace")


def detect_file(
    file: str, run_folder: Path, thresholds: Sequence[float], channel: int | None, device: str
) -> pa.Table:
    """The events of one file, as `merge_into_events` gives them. Raises `UnreadableAudio`.

    There is a threshold for each of the run's labels. `channel` counts from 1.
    """
    config = saved_model.read(run_folder).model_copy(update={"thresholds": tuple(thresholds)})
    detector = Detector(run_folder, config, config.labels)
    recording = open_recording(file, channel)
    span = ClipSpan(display_name(file), 0.0, recording.duration_s, 0.0)
    spec = config.spec
    with features.compute_uncached(recording, spec.frames(0, span.end_s), spec, device) as frames:
        try:
            [segments] = detector.score(_SingleClip(frames), [span], device)
        except DeviceUnavailableError as error:
            raise EarmarkError(f"machine.device: {error}") from None
    return merge_into_events(segments)


def open_recording(file: str | Path, channel: int | None = None) -> Recording:
    """Decode a user's file once, to measure it. Raises `UnreadableAudioError`."""
    path = Path(file)
    if not os.access(path, os.R_OK):
        raise UnreadableAudioError("is missing, or may not be read")
    if not path.is_file():
        raise UnreadableAudioError("is a folder" if path.is_dir() else "is not a regular file")
    audio = verify(path)
    if channel and channel > audio.channels:
        raise UnreadableAudioError(f"has no channel {channel}, only {audio.channels}")
    if audio.damage:
        used = f"The {audio.duration_s:.1f} s that can be read are used."
        log.warning("%s %s. %s", display_name(str(file)), audio.damage, used)
    channel_index = channel - 1 if channel else audio.channel
    return Recording(audio.sha256, path, audio.duration_s, channel_index, audio.damage is not None)
