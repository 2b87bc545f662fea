"""Log-mels as librosa defines them, with torch's FFT."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import librosa
import numpy as np
import torch
from numpy.typing import NDArray

from earmark.audio.decode import Samples
from earmark.audio.specs import Spec

# Fixed, where librosa's default follows the loudest frame. So a slice of a long recording
# equals the same span computed alone, and digital silence stays finite.
FLOOR_DB = -100.0

SINGLE_PRECISION_DB = 105
"""A band that lies further below its whole frame is moved by float32's rounding, by more than
storing it in float16 will. Such a frame is computed again in double precision."""

_MOST_WEIGHTS = 1000
"""In one product. For more, BLAS starts threads, which spin against torch's: 30 times slower."""

Powers = NDArray[np.float32]


def log_mel(samples: Samples, spec: Spec) -> NDArray[np.float32]:
    """(frames, bands) in dB. Frame i starts at sample i × hop, so pad first to centre them."""
    bank = _bank(spec)
    frames = torch.from_numpy(samples).unfold(0, spec.window, spec.hop)
    power = _power(frames * bank.single_window)
    mel = bank.apply(power)
    if len(doubtful := np.flatnonzero((mel < (power @ bank.ones)[:, None] * bank.least).any(1))):
        again = frames.index_select(0, torch.from_numpy(doubtful)).double().mul_(bank.window)
        mel[doubtful] = bank.apply(_power(again))
    np.log10(mel, out=mel)
    mel *= 10
    return mel


def _power(windowed: torch.Tensor) -> Powers:
    power: Powers = np.abs(torch.fft.rfft(windowed).numpy().astype(np.complex64, copy=False))
    return np.square(power, out=power)


@dataclass(frozen=True)
class _Bank:
    window: torch.Tensor
    single_window: torch.Tensor
    pieces: list[tuple[slice, slice, Powers]]
    """Bins, bands and their weights. Together they leave out most of the filter bank's zeros."""
    ones: Powers
    least: Powers
    """For each band, the share of a frame's power down to which single precision will do."""

    def apply(self, power: Powers) -> Powers:
        mel = np.empty((len(power), len(self.least)), np.float32)
        for bins, bands, weights in self.pieces:
            np.matmul(power[:, bins], weights, out=mel[:, bands])
        return np.maximum(mel, 10 ** (FLOOR_DB / 10), out=mel)


@cache
def _bank(spec: Spec) -> _Bank:
    weights = librosa.filters.mel(sr=spec.rate, n_fft=spec.window, n_mels=spec.bands).T
    pieces = list(_pieces(weights, slice(0, spec.bands)))
    window = torch.hann_window(spec.window, dtype=torch.float64)
    least = weights.max(axis=0) * 10 ** (-SINGLE_PRECISION_DB / 10)
    return _Bank(window, window.float(), pieces, np.ones(len(weights), np.float32), least)


def _pieces(weights: Powers, bands: slice) -> Iterator[tuple[slice, slice, Powers]]:
    heard = np.flatnonzero(weights[:, bands].any(axis=1))
    bins, middle = slice(heard[0], heard[-1] + 1), (bands.start + bands.stop) // 2
    if weights[bins, bands].size <= _MOST_WEIGHTS:
        yield bins, bands, weights[bins, bands].copy()
    else:
        yield from _pieces(weights, slice(bands.start, middle))
        yield from _pieces(weights, slice(middle, bands.stop))
