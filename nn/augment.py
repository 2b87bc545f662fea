"""Log-mel windows as another source, room or microphone might have given them."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from . import devices

STRETCH = 0.2
SHIFT_BANDS = 4.0
GAIN_DB, RIPPLE_DB, RIPPLES = 10.0, 6.0, 4


def places(lengths: NDArray[np.int64], width: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """(clips, width) frame numbers: a window from anywhere in each clip, faster or slower."""
    spans = np.minimum(
        lengths - 1, (width - 1) * np.exp(rng.uniform(-1, 1, len(lengths)) * STRETCH)
    )
    starts = rng.uniform(0, lengths - 1 - spans)
    return np.linspace(starts, starts + spans, width, axis=1).round().astype(np.int64)


def recoloured(windows: Tensor, rng: np.random.Generator) -> Tensor:
    """Shift (windows, frames, bands) in pitch, and pass each through a smooth random filter."""
    bands = torch.arange(windows.shape[2], device=windows.device)

    def up_to(most: float) -> Tensor:
        drawn = rng.uniform(-most, most, (len(windows), 1, 1))
        return devices.upload(drawn.astype(np.float32), windows.device)

    sources = (bands + up_to(SHIFT_BANDS)).clamp(0, len(bands) - 1)
    shifted = windows @ (1 - (sources - bands[:, None]).abs()).clamp(min=0)
    angles = torch.pi * bands / (len(bands) - 1)
    ripples = [up_to(RIPPLE_DB / n) * torch.cos(n * angles) for n in range(1, RIPPLES + 1)]
    return shifted + sum(ripples, up_to(GAIN_DB))
