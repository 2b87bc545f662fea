"""Data augmentation: found events at other speeds, in other rooms, among other backgrounds.

Negatives are remixed in the same way, or the remixing itself would mark the positives.
The level is not varied, because the embeddings do not depend on it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .segment_labels import NEGATIVE, POSITIVE, SegmentLabels

Samples = NDArray[np.float32]
Read = Callable[[int, int, int], Samples | None]
"""(clip, first sample, stop) to 16 kHz samples, with zeros beyond its ends. None if it is lost."""

RATE, WINDOW, HOP = 16_000, 48_000, 8_000
SEGMENTS = 3
"""In one window, whose first and last hops are only context."""

_OCTAVES = 0.25  # The most by which speed and pitch change, either way.
_ECHO_SHARE, _NARROW_SHARE = 0.7, 0.15
_EQUALISER_DB = 5
_SNR_DB = (3, 25)
_PADDED = 64_000  # Leaves room for the echo's tail.
_HZ = np.fft.rfftfreq(_PADDED, 1 / RATE).astype(np.float32)


@dataclass(frozen=True)
class Remix:
    samples: Samples  # (WINDOW,)
    clip: int  # Its source, whose fold its positives share.
    segments: NDArray[np.integer]  # (SEGMENTS,): the source's, whose targets it takes, or −1.


def remixes(
    labels: SegmentLabels, read: Read, count: int, rng: np.random.Generator
) -> Iterator[Remix]:
    """Half are of positives, evenly by label, and half of negatives, mostly hard ones."""
    targets, scores = np.concatenate(labels.targets), np.concatenate(labels.scores)
    lengths = np.array([len(clip) for clip in labels.targets])
    clip_of = np.repeat(np.arange(len(lengths)), lengths)
    segment_of = np.concatenate([np.arange(length) for length in lengths])

    positive, negative = targets == POSITIVE, (targets == NEGATIVE).all(axis=1)
    # The square root lets a long event count for more than a short one, but not in proportion.
    in_clip = np.bincount(clip_of, positive.any(axis=1)).clip(min=1)[clip_of, None]
    shares = positive / in_clip**0.5
    by_label = (shares / shares.sum(axis=0).clip(min=1e-9)).sum(axis=1)
    hardness = negative * (scores / (scores.std(axis=0) + 1e-9)).max(axis=1).clip(0.1, 3) ** 2
    # A background's window spans five segments, none of which may hold a label's sound.
    quiet = np.convolve(~negative, np.ones(5))[2:-2] == 0

    for weights in (by_label, hardness):
        backgrounds = _draw(quiet, count // 2, rng)
        for index, row in enumerate(_draw(weights, count // 2, rng)):
            clip, centre = int(clip_of[row]), int((segment_of[row] + 1) * HOP)
            centre += int(rng.integers(-HOP // 2, HOP // 2))
            # In steps of 750 samples, for which the FFT is fast.
            half = 750 * round(WINDOW * 2 ** rng.uniform(-_OCTAVES, _OCTAVES) / 1500)
            background = None
            if backgrounds:
                other = backgrounds[index]
                first = int(segment_of[other] + 1) * HOP - WINDOW // 2
                background = read(int(clip_of[other]), first, first + WINDOW)
            if (source := read(clip, centre - half, centre + half)) is None:
                continue
            mixed = remix(source, hiss(rng) if background is None else background, rng)
            sources = segment_of[row] + np.round(np.array([-2, 0, 2]) * half / WINDOW).astype(int)
            inside = (sources >= 0) & (sources < lengths[clip])
            yield Remix(mixed, clip, np.where(inside, sources, -1))


def remix(source: Samples, background: Samples, rng: np.random.Generator) -> Samples:
    """The source, resampled to the length of a window, which changes its speed and pitch."""
    spectrum = np.fft.rfft(source, len(source) * _PADDED // WINDOW)[: len(_HZ)]
    spectrum = np.pad(spectrum, (0, len(_HZ) - len(spectrum))) * _equaliser(rng)
    if rng.random() < _ECHO_SHARE:
        spectrum *= np.fft.rfft(_impulse_response(rng), _PADDED)
    sound = np.fft.irfft(spectrum)[:WINDOW]
    loudest = sound.reshape(-1, HOP).std(axis=1).max()
    gain = 10 ** (-rng.uniform(*_SNR_DB) / 20)
    mixed = sound / (loudest + 1e-9) + gain * background / (background.std() + 1e-9)
    if rng.random() < _NARROW_SHARE:  # As if it had been sampled at 8 kHz.
        mixed = np.fft.irfft(np.fft.rfft(mixed)[: int(rng.uniform(0.45, 0.5) * WINDOW / 2)], WINDOW)
    return np.asarray(0.05 * mixed, np.float32)


def hiss(rng: np.random.Generator) -> Samples:
    """A window of what a microphone gives in a silent room: white to brown noise, and mains hum.

    Level normalisation makes it as loud as any sound, so it has to be learnt as a negative.
    """
    slope = (_HZ + 20) ** -rng.uniform(0, 1) * _equaliser(rng) ** rng.random()
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(_PADDED, np.float32)) * slope)[:WINDOW]
    noise /= noise.std()
    if rng.random() < 0.3:
        phases = 2 * np.pi * rng.choice([50, 60]) / RATE * np.arange(WINDOW, dtype=np.float32)
        noise += sum(rng.uniform(0, 3) / k * np.sin(k * phases) for k in range(1, 5))
    return (noise * 10 ** (rng.uniform(-130, -50) / 20)).astype(np.float32)


def _equaliser(rng: np.random.Generator) -> Samples:
    """A random smooth frequency response, as of another microphone."""
    gains = 10 ** (rng.normal(0, _EQUALISER_DB, 7) / 20)
    return np.asarray(np.interp(np.sqrt(_HZ / _HZ[-1]), np.linspace(0, 1, 7), gains), np.float32)


def _impulse_response(rng: np.random.Generator) -> Samples:
    """The direct sound, then noise that decays by 60 dB in 0.15 to 0.9 s."""
    taps = int(rng.uniform(0.15, 0.9) * RATE)
    response = rng.standard_normal(taps, np.float32) * np.logspace(0, -3, taps, dtype=np.float32)
    response *= rng.uniform(0.2, 1.2) / np.linalg.norm(response)
    response[0] = 1
    return response


def _draw(weights: NDArray[np.generic], count: int, rng: np.random.Generator) -> list[int]:
    """Indices in proportion to their weights, or none if all are zero."""
    total = weights.sum(dtype=float)
    if not total:
        return []
    drawn: list[int] = rng.choice(len(weights), count, p=weights.astype(float) / total).tolist()
    return drawn
