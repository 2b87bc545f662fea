"""Data augmentation on log-mels: random crop, time stretch, pitch shift, gain and EQ."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from . import devices

MAX_LOG_STRETCH = 0.2
MAX_SHIFT_BANDS = 4.0
MAX_GAIN_DB = 10.0
EQ_DB, EQ_TERMS = 6.0, 4
"""The EQ curve is a sum of cosines over the bands. The n-th has an amplitude of up to EQ_DB / n."""


def random_crop_stretch(
    lengths: NDArray[np.int64], width: int, rng: np.random.Generator
) -> NDArray[np.int64]:
    """(clips, width) frame indices: a random crop of each clip, at a random speed."""
    stretch = np.exp(rng.uniform(-1, 1, len(lengths)) * MAX_LOG_STRETCH)
    spans = np.minimum(lengths - 1, (width - 1) * stretch)
    starts = rng.uniform(0, lengths - 1 - spans)
    return np.linspace(starts, starts + spans, width, axis=1).round().astype(np.int64)


def shift_and_filter(windows: Tensor, rng: np.random.Generator) -> Tensor:
    """Give each of (windows, frames, bands), in dB, a random pitch shift, gain and smooth EQ."""
    bands = torch.arange(windows.shape[2], device=windows.device)

    def uniform(limit: float) -> Tensor:
        drawn = rng.uniform(-limit, limit, (len(windows), 1, 1))
        return devices.upload(drawn.astype(np.float32), windows.device)

    sources = (bands + uniform(MAX_SHIFT_BANDS)).clamp(0, len(bands) - 1)
    shifted = windows @ (1 - (sources - bands[:, None]).abs()).clamp(min=0)
    angles = torch.pi * bands / (len(bands) - 1)
    eq = [uniform(EQ_DB / n) * torch.cos(n * angles) for n in range(1, EQ_TERMS + 1)]
    return shifted + sum(eq, uniform(MAX_GAIN_DB))
