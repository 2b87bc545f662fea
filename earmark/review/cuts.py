"""A question's audio as a bare WAV file, which every browser can seek in, and which has no tags."""

import threading
import wave
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from earmark.audio.decode import SAMPLE_RATE, Samples, UnreadableAudio
from earmark.audio.resample import Recording, as_16_bit, samples_between
from earmark.review.questions import Question
from earmark.workspace import durable
from earmark.workspace.keys import key_of

KEPT_BYTES = 500_000_000  # Ten minutes take 53 MB, and a sample can hold thousands of clips.
_VERSION = 2  # Raise it when the same span of the same file starts to sound different.


class Cuts:
    """A folder in the cache that keeps the cuts that were used last."""

    def __init__(self, folder: Path, kept_bytes: int = KEPT_BYTES) -> None:
        self._folder, self._kept_bytes = folder, kept_bytes
        self._cutting: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)

    def of(self, question: Question) -> Path:
        recording, times = question.recording, (question.start_s, question.end_s)
        first, stop = (round((s - question.recording_offset_s) * SAMPLE_RATE) for s in times)
        key = key_of(_VERSION, recording.sha256, recording.channel, first, stop)
        path = self._folder / f"{key}.wav"
        with self._cutting[path]:
            if path.exists():
                path.touch()
            else:
                self._make_room()
                _write(path, recording, first, stop)
        return path

    def _make_room(self) -> None:
        with suppress(FileNotFoundError):  # Another thread, or `gc`, is at it already.
            files = [(path.stat(), path) for path in self._folder.glob("*.wav")]
            used = 0
            for stat, path in sorted(files, key=lambda file: -file[0].st_mtime_ns):
                if (used := used + stat.st_size) > self._kept_bytes:
                    path.unlink()


def _write(path: Path, recording: Recording, first: int, stop: int) -> None:
    if not recording.path.is_file():
        raise UnreadableAudio("is missing")
    with durable.replacing(path) as draft:
        if (peak := _write_wav(draft, samples_between(recording, first, stop))) > 1:
            _write_wav(draft, (block / peak for block in samples_between(recording, first, stop)))


def _write_wav(path: Path, blocks: Iterator[Samples]) -> float:
    """Returns their peak. Whatever goes beyond full scale is clipped."""
    peak = 0.0
    with path.open("wb") as file, wave.open(file) as wav:
        wav.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        for block in blocks:
            peak = max(peak, float(np.abs(block).max(initial=0)))
            wav.writeframes(as_16_bit(block).astype("<i2").tobytes())
    return peak
