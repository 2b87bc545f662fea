"""Sounds synthesised from sines and noise, so that the sandbox needs no download.

A synthesiser maps a random generator and a time axis in seconds, shape (samples,), to one instance
of its sound, at an arbitrary level. Pitch ranges overlap between classes, so a model needs timbre
and rhythm to tell them apart.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from earmark.audio.decode import SAMPLE_RATE

Signal = NDArray[np.float64]
Synthesiser = Callable[[Generator, Signal], Signal]


def siren(rng: Generator, t: Signal) -> Signal:
    sweep = _sine(rng.uniform(0.5, 2.5), t + rng.random())
    pitch = rng.uniform(600, 1200) * (1 + rng.uniform(0.15, 0.35) * sweep)
    return _tone(pitch, harmonics=5, rolloff=rng.uniform(0.8, 2))


def beep(rng: Generator, t: Signal) -> Signal:
    pitch = np.full_like(t, rng.uniform(800, 3000))
    gate = _gate(t, rng.uniform(2, 6), duty=rng.uniform(0.35, 0.65))
    return _tone(pitch, harmonics=3, rolloff=rng.uniform(1.5, 4)) * gate


def knock(rng: Generator, t: Signal) -> Signal:
    elapsed_s = _time_since_onset(rng, t, rng.uniform(0.16, 0.35))
    body = _partials(rng.uniform(120, 420) * np.array([1, 1.6, 2.7]), elapsed_s)
    rap = _noise(rng, t, rng.uniform(600, 1500), octaves=1)
    return body * np.exp(-elapsed_s / rng.uniform(0.02, 0.05)) + rap * np.exp(-elapsed_s / 0.008)


def bell(rng: Generator, t: Signal) -> Signal:
    elapsed_s = _time_since_onset(rng, t, rng.uniform(0.5, 1.1))
    modes = np.array([1, 2.0, 2.76, 4.07, 5.4]) * rng.uniform(0.97, 1.03, 5)
    return _partials(rng.uniform(450, 1500) * modes, t) * np.exp(
        -elapsed_s / rng.uniform(0.25, 0.5)
    )


def engine(rng: Generator, t: Signal) -> Signal:
    pitch = rng.uniform(45, 110) * (1 + rng.uniform(-0.3, 0.6) * t / t[-1])
    roar = _noise(rng, t, rng.uniform(300, 1200), octaves=1) * (1 + _tone(pitch / 4))
    return _tone(pitch, harmonics=12, rolloff=rng.uniform(0.5, 1)) + rng.uniform(0.2, 0.6) * roar


def birdsong(rng: Generator, t: Signal) -> Signal:
    rate = rng.uniform(4, 10)
    glide = rng.choice([-1, 1]) * rng.uniform(0.3, 0.7) * (t * rate % 1)
    pitch = rng.uniform(2200, 4500) * 2 ** (glide + 0.15 * _random_curve(rng, t, 3))
    return _tone(pitch, harmonics=2, rolloff=3) * _gate(t, rate, duty=rng.uniform(0.4, 0.7))


def spray(rng: Generator, t: Signal) -> Signal:
    return _noise(rng, t, rng.uniform(2500, 8000), octaves=0.6) * _gate(t, rng.uniform(0.4, 2), 0.8)


def tune(rng: Generator, t: Signal) -> Signal:
    note = (t * rng.uniform(2, 6)).astype(int)
    pitch = rng.uniform(200, 600) * 2 ** (rng.integers(0, 13, note[-1] + 1)[note] / 12)
    return _tone(pitch, harmonics=6, rolloff=rng.uniform(0.8, 2))


def applause(rng: Generator, t: Signal) -> Signal:
    elapsed_s = _time_since_onset(rng, t, rng.uniform(0.05, 0.2))
    return _noise(rng, t, rng.uniform(1200, 3000), octaves=1) * np.exp(-elapsed_s / 0.02)


def buzz(rng: Generator, t: Signal) -> Signal:
    pitch = rng.uniform(170, 420) * (1 + 0.06 * _random_curve(rng, t, 8))
    return _tone(pitch, harmonics=10, rolloff=rng.uniform(0.4, 1))


def gust(rng: Generator, t: Signal) -> Signal:
    return _noise(rng, t, rng.uniform(300, 1800), octaves=0.5) * _sine(0.5 / t[-1], t)


def room(rng: Generator, t: Signal) -> Signal:
    return _noise(rng, t, rng.uniform(80, 500), octaves=rng.uniform(1.2, 2))


def hum(rng: Generator, t: Signal) -> Signal:
    return _tone(np.full_like(t, rng.choice([100, 120])), harmonics=4) + room(rng, t)


def babble(rng: Generator, t: Signal) -> Signal:
    formants = (
        _noise(rng, t, hz * rng.uniform(0.8, 1.2), octaves=0.3)
        * (1 + _random_curve(rng, t, 7)) ** 2
        for hz in (450, 1400)
    )
    return sum(formants, start=room(rng, t))


SOUNDS: dict[str, Synthesiser] = {
    v.__name__: v for v in (siren, beep, knock, bell, engine, birdsong)
}
DISTRACTORS: tuple[Synthesiser, ...] = (spray, tune, applause, buzz, gust)
BACKGROUNDS: tuple[Synthesiser, ...] = (room, hum, babble)


def _sine(hz: float, t: Signal) -> Signal:
    return np.sin(2 * np.pi * hz * t)


def _partials(frequencies: Signal, t: Signal) -> Signal:
    return sum((_sine(hz, t) / n for n, hz in enumerate(frequencies, 1)), start=np.zeros_like(t))


def _tone(pitch_hz: Signal, harmonics: int = 1, rolloff: float = 1) -> Signal:
    # Sines are several times faster in single precision, which is enough within one cycle.
    phase = (2 * np.pi * (np.cumsum(pitch_hz) / SAMPLE_RATE % 1)).astype(np.float32)
    overtones = (np.sin(n * phase) / n**rolloff for n in range(1, harmonics + 1))
    return sum(overtones, start=np.zeros_like(pitch_hz))


def _noise(rng: Generator, t: Signal, centre_hz: float, octaves: float) -> Signal:
    """Unit-power noise with a Gaussian band-pass in log frequency, over a faint white floor."""
    size = -(-len(t) // SAMPLE_RATE) * SAMPLE_RATE  # Whole seconds make a fast FFT.
    hz = np.fft.rfftfreq(size, 1 / SAMPLE_RATE) + 1
    shape = np.exp(-0.5 * (np.log2(hz / centre_hz) / octaves) ** 2) + 0.005
    spectrum = shape * rng.standard_normal(2 * len(hz)).view(np.complex128)
    noise = np.fft.irfft(spectrum, size)[: len(t)]
    return noise / float(noise.std())


def _gate(t: Signal, rate_hz: float, duty: float) -> Signal:
    """A square-wave envelope with the given duty cycle, and 5 ms ramps."""
    phase = t * rate_hz % 1
    return np.clip(np.minimum(phase, duty - phase) / (0.005 * rate_hz), 0, 1)


def _random_curve(rng: Generator, t: Signal, rate_hz: float) -> Signal:
    """A piecewise-linear random curve within ±1, with `rate_hz` knots a second."""
    turns = int(t[-1] * rate_hz) + 2
    return np.interp(t * rate_hz, np.arange(turns), rng.uniform(-1, 1, turns))


def _time_since_onset(rng: Generator, t: Signal, interval_s: float) -> Signal:
    """Seconds since the latest of a train of jittered onsets, the first at zero."""
    gaps = interval_s * rng.uniform(0.75, 1.25, int(t[-1] / interval_s / 0.75) + 1)
    onsets: Signal = np.concatenate([[0], np.cumsum(gaps)])
    latest: Signal = onsets[np.searchsorted(onsets, t, side="right") - 1]
    return t - latest
