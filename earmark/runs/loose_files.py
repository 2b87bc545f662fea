"""Timed events in files that belong to no dataset."""

import os
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from earmark.audio import features, resample
from earmark.audio.decode import UnreadableAudio
from earmark.audio.feature_cache import Frames
from earmark.audio.resample import Recording
from earmark.audio.specs import Spec, blocks_of
from earmark.audio.verify import verify
from earmark.errors import EarmarkError
from earmark.nn.devices import DeviceUnavailable
from earmark.runs import card, events
from earmark.runs.segments import Detector, Span, floor_for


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


def events_in(file: str, run_folder: Path, threshold: float | None, device: str) -> pa.Table:
    """The events of one file, as `events.merge` gives them. Raises `UnreadableAudio`."""
    its_card = card.read(run_folder)
    detector = Detector(run_folder, its_card, its_card.labels, floor_for(threshold))
    recording = _checked(Path(file))
    span = Span(shown(file), 0.0, recording.duration_s, 0.0)
    with TemporaryDirectory(prefix="earmark-") as scratch:
        clip = _OneClip(_log_mel(recording, its_card.spec, Path(scratch)))
        try:
            [segments] = detector.score(clip, [span], device)
        except DeviceUnavailable as error:
            raise EarmarkError(f"machine.device: {error}") from None
    return events.merge(segments, threshold)


def _checked(path: Path) -> Recording:
    if not os.access(path, os.R_OK):
        raise UnreadableAudio("is missing, or may not be read")
    if not path.is_file():
        raise UnreadableAudio("is a folder" if path.is_dir() else "is not a regular file")
    sound = verify(path)
    return Recording(sound.sha256, path, sound.duration_s, sound.channel)


def _log_mel(recording: Recording, spec: Spec, scratch: Path) -> Frames:
    """By the same steps as a dataset's features, and on disk, so that any length will do."""
    want = features.wanted_of(recording, blocks_of(spec.frames(0, recording.duration_s)), spec)
    if resample.needs_resampling(want.excerpt, scratch):
        resample.resample(want.excerpt, scratch)
    with (scratch / "log-mel").open("wb") as file:
        file.writelines(frames.tobytes() for *_, frames in features.compute(want, spec, scratch))
    return np.memmap(file.name, np.float16, "r").reshape(-1, spec.bands)
