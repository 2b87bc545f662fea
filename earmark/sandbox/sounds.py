"""One sound, synthesised or from a file: trimmed to where it is active, at a loudness of 1."""

import hashlib
import logging
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earmark.audio.decode import SAMPLE_RATE, Samples, UnreadableAudio, mono_blocks, open_audio
from earmark.audio.verify import verify
from earmark.datasets.files import recording_of
from earmark.sandbox.synth import Voice

log = logging.getLogger(__name__)

_FRAME = SAMPLE_RATE // 50
_ACTIVE_WITHIN_DB = 25
_MARGIN = 5 * _FRAME
_LONGEST_PAUSE = round(1.1 * SAMPLE_RATE)  # A clock's ticks, a second apart, are one sound.
_SILENT_PEAK = 1e-4


@dataclass(frozen=True)
class Synthesised:
    voice: Voice = field(repr=False)
    seed: int
    duration_s: float
    usable = True

    @property
    def recording(self) -> str:
        return f"{self.voice.__name__}-{self.seed}"

    def read(self) -> Samples:
        t = np.arange(round(self.duration_s * SAMPLE_RATE)) / SAMPLE_RATE
        return _normalised(self.voice(np.random.default_rng(self.seed), t).astype(np.float32))


@dataclass(frozen=True)
class Recorded:
    """A file, which is not decoded until a video needs to know its length."""

    path: Path = field(repr=False)
    sha256: str
    recording: str
    longest_s: float

    @classmethod
    def from_file(cls, path: Path, longest_s: float) -> "Recorded":
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        return cls(path.absolute(), sha256, recording_of(path) or f"file-{sha256[:12]}", longest_s)

    @cached_property
    def duration_s(self) -> float:
        try:
            return len(self.read()) / SAMPLE_RATE
        except UnreadableAudio as reason:
            log.warning("Skipping %s: it %s.", self.path, reason)
            return 0

    @property
    def usable(self) -> bool:
        return self.duration_s > 0

    @cached_property
    def _channel(self) -> int | None:
        return verify(self.path).channel

    def read(self) -> Samples:
        longest = round(self.longest_s * SAMPLE_RATE)
        heard = np.zeros(0, np.float32)
        with open_audio(self.path) as audio:
            for block in mono_blocks(audio, self._channel):
                heard = np.concatenate([heard, block if len(heard) else np.trim_zeros(block, "f")])
                if len(heard) >= longest:
                    break
        heard = heard[:longest]
        if len(heard) == 0 or np.ptp(heard) < _SILENT_PEAK:
            raise UnreadableAudio("is silent")
        return _normalised(without_pauses(heard - heard.mean()))


Sound = Synthesised | Recorded


@lru_cache(maxsize=32)
def samples_of(sound: Sound) -> Samples:
    return sound.read()


def without_pauses(samples: Samples) -> Samples:
    """Cut the quiet from both ends, and close long pauses, so that the rest is all event."""
    starts = np.flatnonzero(_is_active(_frame_powers(samples))) * _FRAME
    breaks = np.flatnonzero(np.diff(starts) > _LONGEST_PAUSE) + 1
    bursts = [
        samples[max(0, starts[first] - _FRAME) : starts[stop - 1] + _FRAME + _MARGIN]
        for first, stop in pairwise([0, *breaks, len(starts)])
    ]
    return np.concatenate([faded(burst) for burst in bursts])


def faded(samples: Samples) -> Samples:
    """With 5 ms ramps at both ends, so that a cut makes no click."""
    ramp = np.linspace(0, 1, min(SAMPLE_RATE // 200, len(samples) // 2), dtype=np.float32)
    result = samples.copy()
    result[: len(ramp)] *= ramp
    result[len(result) - len(ramp) :] *= ramp[::-1]
    return result


def _normalised(samples: Samples) -> Samples:
    powers = _frame_powers(samples)
    return samples / np.float32(np.sqrt(powers[_is_active(powers)].mean()))


def _frame_powers(samples: Samples) -> Samples:
    frames = np.pad(samples, (0, -len(samples) % _FRAME)).reshape(-1, _FRAME)
    powers: Samples = np.square(frames).mean(axis=1)
    return powers


def _is_active(powers: Samples) -> NDArray[np.bool_]:
    return powers >= float(powers.max()) * 10 ** (-_ACTIVE_WITHIN_DB / 10)
