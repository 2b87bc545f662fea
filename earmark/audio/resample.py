"""Resample recordings to mono at 44.1 kHz with 16-bit resolution, and cache them."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from earmark.audio import decode, headers, sample_file
from earmark.audio.decode import (
    CODEC_PADDING_S,
    FULL_SCALE,
    SAMPLE_RATE,
    Samples,
    TruncatedAudioError,
)
from earmark.audio.sample_file import SampleFile
from earmark.errors import CacheDeletedError
from earmark.workspace import filesystem

BYTES_PER_S = 66_000  # Three quarters of the raw rate, which real sound seldom passes.
_FILTER_MARGIN = 512  # Samples of context, beyond which an edge does not affect the resampler.


@dataclass(frozen=True)
class Recording:
    sha256: str
    """Identifies its samples: the file's hash, unless the file can be decoded in several ways."""
    path: Path
    duration_s: float
    channel: int | None
    is_damaged: bool = False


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
        return cache / f"audio/{self.recording.sha256[:32]}-{self.start_s}-{self.end_s}.parquet"

    def find_in(self, cache: Path) -> Path | None:
        """Its cached file. An earlier earmark wrote FLAC."""
        path = self.cached_at(cache)
        return next(filter(Path.exists, [path, path.with_suffix(".flac")]), None)


def needs_resampling(excerpt: Excerpt, cache: Path) -> bool:
    return not (excerpt.find_in(cache) or _can_be_read_in_place(excerpt.recording))


def resample(excerpt: Excerpt, cache: Path) -> None:
    span = excerpt.start_s * SAMPLE_RATE, excerpt.end_s * SAMPLE_RATE
    with filesystem.atomic_write(excerpt.cached_at(cache)) as tmp:
        sample_file.write(tmp, samples_between(excerpt.recording, *span))


def samples_between(recording: Recording, first: int, stop: int) -> Generator[Samples]:
    """Decode from the start and cut by sample index, because seeking in a codec is not exact."""
    position = 0
    with decode.open_audio(recording.path) as audio:
        if recording.channel and recording.channel >= audio.channels:
            raise decode.UnreadableAudioError("has fewer channels than it had when it was checked")
        for block in decode.mono_blocks(audio, recording.channel):
            yield block[max(0, first - position) : stop - position]
            if (position := position + len(block)) >= stop:
                return
    if position / SAMPLE_RATE < min(stop / SAMPLE_RATE, recording.duration_s) - CODEC_PADDING_S:
        raise TruncatedAudioError("is shorter than it was when it was checked")


def as_16_bit(samples: Samples) -> NDArray[np.int16]:
    steps: NDArray[np.int16] = np.rint(samples * FULL_SCALE).clip(-FULL_SCALE, FULL_SCALE - 1)
    return steps.astype(np.int16)


class SampleReader(ABC):
    """Sample indices count from the start of the recording."""

    @abstractmethod
    def read(self, start: int, stop: int) -> Samples:
        """At 44.1 kHz. Samples outside the recording are zeros."""

    def read_at(self, rate: int, start: int, stop: int) -> Samples:
        """Read at another rate, with indices at that rate. Both ends must be samples of both."""
        if rate == SAMPLE_RATE:
            return self.read(start, stop)
        margin = _FILTER_MARGIN + -_FILTER_MARGIN % (rate // math.gcd(rate, SAMPLE_RATE))
        wider = self.read(*(edge * SAMPLE_RATE // rate for edge in (start - margin, stop + margin)))
        samples: Samples = soxr.resample(wider, SAMPLE_RATE, rate)
        return samples[margin:-margin]


class ExcerptReader(SampleReader):
    """An open, resampled excerpt."""

    def __init__(self, excerpt: Excerpt, cache: Path) -> None:
        path, self._first = excerpt.find_in(cache), excerpt.start_s * SAMPLE_RATE
        if not path and _can_be_read_in_place(excerpt.recording):
            path, self._first = excerpt.recording.path, 0
        if not path:
            raise CacheDeletedError
        try:
            self.file = SampleFile(path) if path == excerpt.cached_at(cache) else _SoundFile(path)
        except FileNotFoundError:
            raise CacheDeletedError from None

    def read(self, start: int, stop: int) -> Samples:
        samples = np.zeros(stop - start, np.float32)
        begin, end = max(start - self._first, 0), min(stop - self._first, self.file.frames)
        if begin < end:
            offset, steps = begin + self._first - start, self.file.steps(begin, end)
            span = samples[offset : offset + len(steps)]
            np.multiply(steps, 1 / FULL_SCALE, out=span, dtype=np.float32)
        return samples


class _SoundFile(soundfile.SoundFile):  # type: ignore[misc]
    """A recording that needs no resampling, or a FLAC that an earlier earmark cached."""

    def __init__(self, path: Path) -> None:
        super().__init__(os.open(path, os.O_RDONLY))
        self._extra_bits = int(self.subtype.removeprefix("PCM_")) - 16
        self.is_beyond_full_scale = self._extra_bits > 0

    def steps(self, start: int, stop: int) -> NDArray[np.int16 | np.int32]:
        self.seek(start)
        dtype, shift = ("int32", 16 - self._extra_bits) if self._extra_bits else ("int16", 0)
        steps: NDArray[np.int16 | np.int32] = self.read(stop - start, dtype)
        steps >>= shift
        return steps


def _can_be_read_in_place(recording: Recording) -> bool:
    return not (recording.is_damaged or recording.channel) and is_resampled(recording.path)


@headers.once_per_file
def is_resampled(path: Path) -> bool:
    """Whether a file already is what resampling would make of it."""
    if not (file := decode.open_with_libsndfile(path, headers.inspect(path))):
        return False
    with file:
        return (file.subtype, file.channels, file.samplerate) == ("PCM_16", 1, SAMPLE_RATE)
