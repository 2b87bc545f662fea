"""Resample recordings to mono at 44.1 kHz with 16-bit resolution, and cache them as FLAC."""

import errno
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from earmark.audio import decode, headers
from earmark.audio.decode import FULL_SCALE, SAMPLE_RATE, Samples, TruncatedAudioError
from earmark.errors import CacheDeletedError
from earmark.workspace import filesystem

FLAC_BYTES_PER_S = 60_000  # Two thirds of the raw rate, which real sound seldom passes.
_FILTER_MARGIN = 512  # Samples of context, beyond which an edge does not affect the resampler.
# Audio beyond full scale takes more bits, with the same steps. libsndfile's FLAC ends at 24.
_FORMATS = {16: "FLAC", 24: "FLAC", 32: "W64"}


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
        return cache / "audio" / f"{self.recording.sha256[:32]}-{self.start_s}-{self.end_s}.flac"


class _BitDepthError(Exception):
    """A sample needs more bits."""


def needs_resampling(excerpt: Excerpt, cache: Path) -> bool:
    if excerpt.cached_at(cache).exists():
        return False
    if file := _open_if_already_resampled(excerpt.recording):
        file.close()
    return file is None


def resample(excerpt: Excerpt, cache: Path) -> None:
    """Cache the excerpt at the lowest bit depth that holds it without clipping."""
    for bits in _FORMATS:
        with suppress(_BitDepthError), _open_for_writing(excerpt.cached_at(cache), bits) as file:
            for block in samples_between(
                excerpt.recording, excerpt.start_s * SAMPLE_RATE, excerpt.end_s * SAMPLE_RATE
            ):
                steps, limit = np.rint(block * FULL_SCALE), 2 ** (bits - 1)
                if bits < max(_FORMATS) and np.abs(steps).max(initial=0) > limit:
                    raise _BitDepthError
                file.write(
                    steps.astype(float).clip(-limit, limit - 1).astype(np.int32) << 32 - bits
                )
            if not file.frames:  # Less than a sample at this rate. An empty FLAC cannot be opened.
                file.write(np.zeros(1, np.int32))
            return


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
    if position / SAMPLE_RATE < min(stop / SAMPLE_RATE, recording.duration_s) - 0.1:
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
        try:
            self.file = soundfile.SoundFile(os.open(excerpt.cached_at(cache), os.O_RDONLY))
            self._first = excerpt.start_s * SAMPLE_RATE
        except FileNotFoundError:
            if not (file := _open_if_already_resampled(excerpt.recording)):
                raise CacheDeletedError from None
            self.file, self._first = file, 0
        self.headroom: int = 2 ** (int(self.file.subtype.removeprefix("PCM_")) - 16)
        """How many times full scale its samples may reach."""

    def read(self, start: int, stop: int) -> Samples:
        samples = np.zeros(stop - start, np.float32)
        begin, end = max(start - self._first, 0), min(stop - self._first, self.file.frames)
        if begin < end:
            self.file.seek(begin)
            offset, data = begin + self._first - start, decode.read(self.file, end - begin)[:, 0]
            np.multiply(data, self.headroom, out=samples[offset : offset + len(data)])
        return samples


def _open_if_already_resampled(recording: Recording) -> soundfile.SoundFile | None:
    """The recording itself, if it already is what resampling would make of it."""
    if recording.is_damaged or recording.channel:
        return None
    file = decode.open_with_libsndfile(recording.path, headers.inspect(recording.path))
    if file and (file.subtype, file.channels, file.samplerate) != ("PCM_16", 1, SAMPLE_RATE):
        file.close()
        return None
    return file


@contextmanager
def _open_for_writing(path: Path, bits: int) -> Iterator[soundfile.SoundFile]:
    """libsndfile does not say why a write failed, and says nothing when the last one does."""
    options = {"subtype": f"PCM_{bits}", "format": _FORMATS[bits], "closefd": False}
    with filesystem.atomic_write(path) as tmp, tmp.open("w+b", buffering=0) as raw:
        try:
            with soundfile.SoundFile(raw.fileno(), "w", SAMPLE_RATE, 1, **options) as file:
                yield file
                written = file.frames
            raw.seek(0)
            with soundfile.SoundFile(raw.fileno(), closefd=False) as check:
                check.seek(written - 1)
                check.read(1)
        except (soundfile.LibsndfileError, AssertionError) as error:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path)) from error
