"""A user's own recordings, as sound and as spectrograms. Any second of one is read by seeking."""

import os
import threading
from collections.abc import Sequence
from functools import cached_property
from io import BytesIO
from pathlib import Path

import numpy as np
import soundfile
from matplotlib.image import imsave
from numpy.typing import NDArray

from earmark.audio.decode import SAMPLE_RATE, Samples, UnreadableAudioError
from earmark.audio.logmel import log_mel
from earmark.audio.resample import (
    BYTES_PER_S,
    Excerpt,
    ExcerptReader,
    as_16_bit,
    needs_resampling,
    resample,
)
from earmark.audio.specs import FeatureSpec
from earmark.datasets.files import audio_files
from earmark.errors import InputError
from earmark.runs.detect_files import display_name, open_recording
from earmark.workspace import WorkspaceDir
from earmark.workspace.disk import DiskBudget
from earmark.workspace.settings_file import read_settings

TILE_S = 10  # The length of one picture of the spectrogram.
_SPEC = FeatureSpec("spectrogram", window=1280, hop=320, bands=128, rate=32_000)
_LEVEL_PROBES = 60  # Seconds, spread over a recording, that set its range of colours.
_LEAST_RANGE_DB, _MOST_RANGE_DB = 45, 80
_AUDIBLE_RMS, _MAX_GAIN = 0.05, 100


def find_files(paths: Sequence[Path]) -> dict[Path, str]:
    """The files and the recordings in the folders, each with the shortest path that tells it."""
    files: list[Path] = []
    for path in paths:
        if not os.path.exists(path):  # noqa: PTH110  `Path.exists` raises on a very long name.
            raise InputError(f'No file or folder "{display_name(str(path))}".')
        if not (found := audio_files(path) if path.is_dir() else [path]):
            raise InputError(f"No audio or video files in {display_name(str(path))}.")
        files += map(Path.absolute, found)
    shared = os.path.commonpath([file.parent for file in files])
    return {file: display_name(str(file.relative_to(shared))) for file in files}


class OwnRecording:
    """Most codecs cannot seek exactly, so it is read from a resampled copy in the cache."""

    def __init__(self, workspace: WorkspaceDir, path: Path, name: str) -> None:
        """Raises `UnreadableAudioError`."""
        self.source, self.name = open_recording(path), name
        self.id, self.duration_s = self.source.sha256, self.source.duration_s
        self._whole = Excerpt.around(self.source, 0, self.duration_s)
        self._workspace, self._lock, self._stamp = workspace, threading.Lock(), _stamp(path)

    def cache(self) -> None:
        """Make the copy, unless it is there or the file itself can serve."""
        workspace = self._workspace
        with self._lock:
            if self._whole.find_in(workspace.cache):
                return
            self.require_unchanged()
            if needs_resampling(self._whole, workspace.cache):
                budget = DiskBudget(workspace, read_settings(workspace).machine)
                budget.reserve(self.duration_s * BYTES_PER_S, f"A copy of {self.name}")
                resample(self._whole, workspace.cache)

    def require_unchanged(self) -> None:
        if not self.source.path.is_file():
            raise UnreadableAudioError("is missing")
        if _stamp(self.source.path) != self._stamp:
            raise UnreadableAudioError("has changed since `earmark review` opened it")

    def wav(self, start_s: float, end_s: float) -> bytes:
        """A span, made louder if it is hard to hear, and quieter if it would clip."""
        samples = self._read(SAMPLE_RATE, round(start_s * SAMPLE_RATE), round(end_s * SAMPLE_RATE))
        if peak := float(np.abs(samples).max(initial=0)):
            wanted = np.clip(_AUDIBLE_RMS / np.sqrt(np.mean(samples**2, dtype=float)), 1, _MAX_GAIN)
            samples *= min(wanted, 1 / peak)
        soundfile.write(file := BytesIO(), as_16_bit(samples), SAMPLE_RATE, format="WAV")
        return file.getvalue()

    def spectrogram(self, tile: int) -> bytes:
        """A JPEG of the log-mel spectrogram of `TILE_S` seconds. Tiles count from 0."""
        decibels, (low, high) = self._log_mel(tile * TILE_S, TILE_S), self._range_db
        options = {"cmap": "magma", "origin": "lower", "format": "jpeg"}
        imsave(file := BytesIO(), decibels.T, vmin=low, vmax=high, **options)  # type: ignore[arg-type]
        return file.getvalue()

    @cached_property
    def _range_db(self) -> tuple[float, float]:
        """The same for every tile, so that colours can be compared along the recording."""
        seconds = np.unique(np.linspace(0, max(0, self.duration_s - 1), _LEVEL_PROBES, dtype=int))
        low, high = np.percentile([self._log_mel(int(s), 1) for s in seconds], [30, 99.9])
        low = max(low, high - _MOST_RANGE_DB)
        return low, max(high, low + _LEAST_RANGE_DB)

    def _log_mel(self, start_s: int, seconds: int) -> NDArray[np.float32]:
        frames = _SPEC.frames(start_s, start_s + seconds)[:-1]
        return log_mel(self._read(_SPEC.rate, *_SPEC.samples(frames)), _SPEC)

    def _read(self, rate: int, start: int, stop: int) -> Samples:
        self.cache()  # `gc` may have deleted it.
        reader = ExcerptReader(self._whole, self._workspace.cache)
        with reader.file:
            return reader.read_at(rate, start, stop)


def height_of(hz: float) -> float:
    """How far up the spectrogram a tone is drawn, from 0 to 1."""
    tone = np.sin(2 * np.pi * hz * np.arange(_SPEC.window) / _SPEC.rate, dtype=np.float32)
    return (int(log_mel(tone, _SPEC).argmax()) + 0.5) / _SPEC.bands


def _stamp(path: Path) -> tuple[int, int]:
    stat = path.stat()
    return stat.st_size, stat.st_mtime_ns
