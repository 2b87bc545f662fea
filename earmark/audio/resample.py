"""Recordings as 16-bit mono at 44.1 kHz, kept as FLAC in the cache."""

import errno
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr

from earmark.audio.decode import FULL_SCALE, SAMPLE_RATE, CutOff, Samples, mono_blocks, open_audio
from earmark.workspace import durable

FLAC_BYTES_PER_S = 60_000  # Two thirds of the raw rate, which real sound seldom passes.
_FILTER_REACH = 512  # Samples, past which the resampler no longer hears an edge.


@dataclass(frozen=True)
class Recording:
    sha256: str
    path: Path
    duration_s: float
    channel: int | None


@dataclass(frozen=True)
class Excerpt:
    """Whole seconds of a recording. Ten seconds of a long video need not resample all of it."""

    recording: Recording
    start_s: int
    end_s: int

    @classmethod
    def around(cls, recording: Recording, start_s: float, end_s: float) -> "Excerpt":
        end = math.ceil(min(end_s + 1, recording.duration_s))
        return cls(recording, max(0, math.floor(start_s - 1)), end)

    def cached_at(self, cache: Path) -> Path:
        return cache / "audio" / f"{self.recording.sha256[:32]}-{self.start_s}-{self.end_s}.flac"


def needs_resampling(excerpt: Excerpt, cache: Path) -> bool:
    return not (excerpt.cached_at(cache).exists() or _is_standard(excerpt.recording.path))


def resample(excerpt: Excerpt, cache: Path) -> None:
    """Decode from the start and cut by sample index, because seeking in a codec is not exact."""
    first, stop, position = excerpt.start_s * SAMPLE_RATE, excerpt.end_s * SAMPLE_RATE, 0
    with _flac(excerpt.cached_at(cache)) as flac, open_audio(excerpt.recording.path) as audio:
        for block in mono_blocks(audio, excerpt.recording.channel):
            kept = block[max(0, first - position) : stop - position] * FULL_SCALE
            flac.write(np.clip(np.rint(kept), -FULL_SCALE, FULL_SCALE - 1).astype(np.int16))
            position += len(block)
            if position >= stop:
                break
        if position / SAMPLE_RATE < min(excerpt.end_s, excerpt.recording.duration_s) - 0.1:
            raise CutOff("is shorter than it was when it was checked")
        if not flac.frames:  # Less than a sample at this rate. An empty FLAC cannot be opened.
            flac.write(np.zeros(1, np.int16))


class Resampled:
    """An open excerpt, read by the recording's own sample numbers."""

    def __init__(self, excerpt: Excerpt, cache: Path) -> None:
        cached = excerpt.cached_at(cache)
        in_place = not cached.exists() and _is_standard(excerpt.recording.path)
        self.file = soundfile.SoundFile(os.fsencode(excerpt.recording.path if in_place else cached))
        self._first = 0 if in_place else excerpt.start_s * SAMPLE_RATE

    def read(self, start: int, stop: int) -> Samples:
        """Samples outside the recording are zeros."""
        steps = np.zeros(stop - start, np.int16)
        begin, end = max(start - self._first, 0), min(stop - self._first, self.file.frames)
        if begin < end:
            self.file.seek(begin)
            offset = begin + self._first - start
            self.file.read(out=steps[offset : offset + end - begin])
        samples = steps.astype(np.float32)
        return np.multiply(samples, 1 / FULL_SCALE, out=samples)

    def read_at(self, rate: int, start: int, stop: int) -> Samples:
        """The same at another rate, by its sample numbers. Both ends fall on a sample of each."""
        if rate == SAMPLE_RATE:
            return self.read(start, stop)
        reach = _FILTER_REACH + -_FILTER_REACH % (rate // math.gcd(rate, SAMPLE_RATE))
        wider = self.read(*(edge * SAMPLE_RATE // rate for edge in (start - reach, stop + reach)))
        samples: Samples = soxr.resample(wider, SAMPLE_RATE, rate)
        return samples[reach:-reach]


def _is_standard(path: Path) -> bool:
    if path.suffix.lower() not in (".wav", ".flac"):
        return False
    try:
        with soundfile.SoundFile(os.fsencode(path)) as file:
            return (file.subtype, file.channels, file.samplerate) == ("PCM_16", 1, SAMPLE_RATE)
    except soundfile.LibsndfileError:
        return False


@contextmanager
def _flac(path: Path) -> Iterator[soundfile.SoundFile]:
    """libsndfile does not say why a write failed, and says nothing when the last one does."""
    with durable.replacing(path) as draft:
        try:
            with soundfile.SoundFile(draft, "w", SAMPLE_RATE, 1, "PCM_16", format="FLAC") as flac:
                yield flac
                written = flac.frames
            with soundfile.SoundFile(draft) as check:
                check.seek(written - 1)
                check.read(1)
        except (soundfile.LibsndfileError, AssertionError) as error:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path)) from error
