"""A question's audio as a plain WAV file: every browser can seek in it, and it has no metadata."""

import threading
import wave
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from earmark.audio.decode import SAMPLE_RATE, Samples, UnreadableAudioError
from earmark.audio.resample import Recording, as_16_bit, samples_between
from earmark.review.questions import Question
from earmark.workspace import filesystem
from earmark.workspace.keys import key_of

MAX_CACHE_BYTES = 500_000_000  # Ten minutes take 53 MB, and a sample can hold thousands of clips.
_VERSION = 2  # Raise it when the same span of the same file starts to sound different.


class ExcerptCache:
    """A least-recently-used cache of excerpts on disk, bounded in size."""

    def __init__(self, folder: Path, max_bytes: int = MAX_CACHE_BYTES) -> None:
        self._folder, self._max_bytes = folder, max_bytes
        self._locks: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)

    def get(self, question: Question) -> Path:
        """The path of the question's excerpt, which is written if it is not cached."""
        recording, times = question.recording, (question.start_s, question.end_s)
        first, stop = (round((s - question.recording_offset_s) * SAMPLE_RATE) for s in times)
        key = key_of(_VERSION, recording.sha256, recording.channel, first, stop)
        path = self._folder / f"{key}.wav"
        with self._locks[path]:
            if path.exists():
                path.touch()
            else:
                self._evict()
                write_excerpt(path, recording, first, stop)
        return path

    def _evict(self) -> None:
        with suppress(FileNotFoundError):  # Another thread, or `gc`, deleted a file first.
            files = [(path.stat(), path) for path in self._folder.glob("*.wav")]
            used = 0
            for stat, path in sorted(files, key=lambda file: -file[0].st_mtime_ns):
                if (used := used + stat.st_size) > self._max_bytes:
                    path.unlink()


def write_excerpt(path: Path, recording: Recording, first: int, stop: int) -> None:
    """Write samples [first, stop) as 16-bit mono at 44.1 kHz, scaled down if they would clip."""
    if not recording.path.is_file():
        raise UnreadableAudioError("is missing")
    with filesystem.atomic_write(path) as tmp:
        if (peak := _write_wav(tmp, samples_between(recording, first, stop))) > 1:
            _write_wav(tmp, (block / peak for block in samples_between(recording, first, stop)))


def _write_wav(path: Path, blocks: Iterator[Samples]) -> float:
    """Returns the peak amplitude before clipping to full scale."""
    peak = 0.0
    with path.open("wb") as file, wave.open(file) as wav:
        wav.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        for block in blocks:
            peak = max(peak, float(np.abs(block).max(initial=0)))
            wav.writeframes(as_16_bit(block).astype("<i2").tobytes())
    return peak
