"""A question's audio as a bare WAV file, which every browser can seek in, and which has no tags."""

import threading
import wave
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from earmark.audio.decode import (
    SAMPLE_RATE,
    CutOff,
    Samples,
    UnreadableAudio,
    mono_blocks,
    open_audio,
)
from earmark.audio.resample import Recording
from earmark.review.questions import Question
from earmark.workspace import durable
from earmark.workspace.keys import key_of

KEPT_BYTES = 500_000_000  # Ten minutes take 53 MB, and a sample can hold thousands of clips.
_SLACK = SAMPLE_RATE // 10


class Cuts:
    """A folder in the cache that keeps the cuts that were used last."""

    def __init__(self, folder: Path, kept_bytes: int = KEPT_BYTES) -> None:
        self._folder, self._kept_bytes = folder, kept_bytes
        self._cutting: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)

    def of(self, question: Question) -> Path:
        recording, times = question.recording, (question.start_s, question.end_s)
        first, stop = (round((s - question.recording_offset_s) * SAMPLE_RATE) for s in times)
        path = self._folder / f"{key_of(recording.sha256, recording.channel, first, stop)}.wav"
        with self._cutting[path]:
            if path.exists():
                path.touch()
            else:
                self._make_room()
                _write(path, _between(recording, first, stop))
        return path

    def _make_room(self) -> None:
        with suppress(FileNotFoundError):  # Another thread, or `gc`, is at it already.
            files = [(path.stat(), path) for path in self._folder.glob("*.wav")]
            used = 0
            for stat, path in sorted(files, key=lambda file: -file[0].st_mtime_ns):
                if (used := used + stat.st_size) > self._kept_bytes:
                    path.unlink()


def _between(recording: Recording, first: int, stop: int) -> Iterator[Samples]:
    """Decoded from the start and cut by sample index, as the model heard it."""
    if not recording.path.is_file():
        raise UnreadableAudio("is missing")
    position = 0
    with open_audio(recording.path) as audio:
        for block in mono_blocks(audio, recording.channel):
            yield block[max(0, first - position) : stop - position]
            if (position := position + len(block)) >= stop:
                return
    if position < stop - _SLACK:
        raise CutOff("is shorter than it was when it was checked")


def _write(path: Path, blocks: Iterator[Samples]) -> None:
    with durable.replacing(path) as draft, draft.open("wb") as file, wave.open(file) as wav:
        wav.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        for block in blocks:
            wav.writeframes(np.rint(block * 32_768).clip(-32_768, 32_767).astype("<i2").tobytes())
