"""Decode a recording from end to end, to learn whether it is usable and how long it is."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earmark.audio.decode import CutOff, UnreadableAudio, blocks, lasts_beyond, open_audio

LONGEST_S = 25 * 3600  # A field recorder's whole day, with room to spare.
_LONG_S = 600  # From here on, it pays to look ahead for an end.
_SILENT_PEAK = 1e-4  # Three steps of 16-bit audio.
_CANCELLED_ENERGY = 0.01


class Silent(UnreadableAudio):
    """The track is there, but muted."""


class TooLong(UnreadableAudio):
    """The recording goes on past the limit."""


@dataclass(frozen=True)
class Verified:
    sha256: str
    duration_s: float
    channel: int | None
    """The one channel to use, where the mean of them all would cancel out."""


def verify(path: Path, expected_s: float | None = None, longest_s: float = LONGEST_S) -> Verified:
    """Raise `UnreadableAudio` unless the file holds sound, and about as much as expected."""
    if path.stat().st_size == 0:
        raise CutOff("is empty")
    samples, peak, energy_of_mean = 0, 0.0, 0.0
    with open_audio(path) as audio:
        rate, energies = audio.samplerate, np.zeros(audio.channels)
        for block in blocks(audio):
            turns_long = samples <= _LONG_S * rate < samples + len(block)
            samples += len(block)
            if samples > longest_s * rate or (turns_long and lasts_beyond(path, longest_s)):
                raise TooLong(f"lasts over {longest_s / 3600:g} hours. Cut it into shorter files")
            peak = max(peak, float(block.max()), -float(block.min()))
            if audio.channels > 1:
                energies += np.einsum("sc,sc->c", block, block)
                energy_of_mean += float(np.square(block.mean(axis=1)).sum())
    duration_s = samples / rate
    if samples == 0:
        raise CutOff("is empty")
    # Sites round their durations to whole seconds, and a video may outlast its sound a little.
    if expected_s is not None and duration_s < expected_s - max(1.5, 0.02 * expected_s):
        raise CutOff(f"is cut off: {duration_s:.1f} s of {expected_s:.0f} s")
    if peak < _SILENT_PEAK:
        raise Silent("is silent")
    cancels = energy_of_mean < _CANCELLED_ENERGY * energies.max()
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    return Verified(sha256, duration_s, int(energies.argmax()) if cancels else None)
