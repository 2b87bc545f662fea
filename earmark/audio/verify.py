"""Decode a recording from end to end, to learn whether it is usable and how long it is."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earmark.audio.decode import CutOff, Damage, UnreadableAudio, lasts_beyond, open_audio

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
    channels: int
    track: int
    peak: float
    damage: Damage | None


def verify(path: Path, longest_s: float = LONGEST_S) -> Verified:
    """Raise `UnreadableAudio` unless the file holds sound. Of a damaged one, what can be read."""
    if path.stat().st_size == 0:
        raise CutOff("is empty")
    samples, peak, energy_of_mean = 0, 0.0, 0.0
    with open_audio(path) as audio:
        rate, energies = audio.rate, np.zeros(audio.channels)
        for block in audio.blocks:
            turns_long = samples <= _LONG_S * rate < samples + len(block)
            samples += len(block)
            if samples > longest_s * rate or (turns_long and lasts_beyond(path, longest_s)):
                raise TooLong(f"lasts over {longest_s / 3600:g} hours. Cut it into shorter files")
            peak = max(peak, float(block.max()), -float(block.min()))
            if audio.channels > 1:
                energies += np.einsum("sc,sc->c", block, block)
                energy_of_mean += float(np.square(block.mean(axis=1)).sum())
    if samples == 0:
        raise CutOff("is empty")
    if peak < _SILENT_PEAK:
        raise CutOff(audio.damage) if audio.damage == "is cut off" else Silent("is silent")
    channel = (
        int(energies.argmax()) if energy_of_mean < _CANCELLED_ENERGY * energies.max() else None
    )
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    return Verified(
        sha256, samples / rate, channel, audio.channels, audio.track, peak, audio.damage
    )


def verify_download(path: Path, expected_s: float | None, longest_s: float) -> Verified:
    """A download can be tried again, so one that stops early is refused as `CutOff`."""
    sound = verify(path, longest_s)
    # Sites round their durations to whole seconds, and a video may outlast its sound a little.
    if expected_s is not None and sound.duration_s < expected_s - max(1.5, 0.02 * expected_s):
        raise CutOff(f"is cut off: {sound.duration_s:.1f} s of {expected_s:.0f} s")
    if sound.damage == "is cut off":
        raise CutOff(sound.damage)
    return sound
