"""Log-mels as librosa defines them, with torch's FFT."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray

from earmark.audio.decode import Samples
from earmark.audio.specs import FeatureSpec, mel_filters

# Fixed, where librosa's default follows the loudest frame. So a slice of a long recording
# equals the same span computed alone, and digital silence stays finite.
FLOOR_DB = -100.0

SINGLE_PRECISION_DB = 105
"""If a band is further than this below its frame's total power, float32's rounding error exceeds
that of storing it in float16. Such a frame is recomputed in double precision."""

_MAX_WEIGHTS = 1000
"""In one matmul. Above this, BLAS starts threads that contend with torch's: 30 times slower."""

Powers = NDArray[np.float32]


def log_mel(samples: Samples, spec: FeatureSpec) -> NDArray[np.float32]:
    """(frames, bands) in dB. Frame i starts at sample i × hop, so pad first to centre them."""
    bank = _filter_bank(spec)
    frames = torch.from_numpy(samples).unfold(0, spec.window, spec.hop)
    power = _power(frames * bank.single_window)
    mel = bank.apply(power)
    is_imprecise = (mel < (power @ bank.ones)[:, None] * bank.min_fraction).any(1)
    if len(rows := np.flatnonzero(is_imprecise)):
        in_double = frames.index_select(0, torch.from_numpy(rows)).double().mul_(bank.window)
        mel[rows] = bank.apply(_power(in_double))
    np.log10(mel, out=mel)
    mel *= 10
    return mel


def _power(windowed: torch.Tensor) -> Powers:
    power: Powers = np.abs(torch.fft.rfft(windowed).numpy().astype(np.complex64, copy=False))
    return np.square(power, out=power)


@dataclass(frozen=True)
class _FilterBank:
    window: torch.Tensor
    single_window: torch.Tensor
    submatrices: list[tuple[slice, slice, Powers]]
    """The filter bank as dense (bins, bands, weights) submatrices, which skip most of its zeros."""
    ones: Powers
    min_fraction: Powers
    """For each band, the least fraction of a frame's power for which single precision is enough."""

    def apply(self, power: Powers) -> Powers:
        mel = np.empty((len(power), len(self.min_fraction)), np.float32)
        for bins, bands, weights in self.submatrices:
            np.matmul(power[:, bins], weights, out=mel[:, bands])
        return np.maximum(mel, 10 ** (FLOOR_DB / 10), out=mel)


@cache
def _filter_bank(spec: FeatureSpec) -> _FilterBank:
    weights = mel_filters(spec).T
    submatrices = list(_submatrices(weights, slice(0, spec.bands)))
    window = torch.hann_window(spec.window, dtype=torch.float64)
    min_fraction = weights.max(axis=0) * 10 ** (-SINGLE_PRECISION_DB / 10)
    return _FilterBank(
        window, window.float(), submatrices, np.ones(len(weights), np.float32), min_fraction
    )


def _submatrices(weights: Powers, bands: slice) -> Iterator[tuple[slice, slice, Powers]]:
    nonzero = np.flatnonzero(weights[:, bands].any(axis=1))
    bins, middle = slice(nonzero[0], nonzero[-1] + 1), (bands.start + bands.stop) // 2
    if weights[bins, bands].size <= _MAX_WEIGHTS:
        yield bins, bands, weights[bins, bands].copy()
    else:
        yield from _submatrices(weights, slice(bands.start, middle))
        yield from _submatrices(weights, slice(middle, bands.stop))
