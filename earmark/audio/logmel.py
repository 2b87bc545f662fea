"""Log-mels as librosa defines them, computed in torch."""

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


def log_mel(samples: Samples, spec: Spec) -> NDArray[np.float32]:
    """(frames, bands) in dB. Frame i starts at sample i × hop, so pad first to centre them."""
    window, filter_bank = _constants(spec)
    frames = torch.from_numpy(samples).unfold(0, spec.window, spec.hop)
    # In single precision, a loud tone's rounding would move the quietest bands by over 0.1 dB.
    spectrum = torch.fft.rfft(frames * window).to(torch.complex64)
    power = spectrum.real.square() + spectrum.imag.square()
    mel: torch.Tensor = power @ filter_bank
    return mel.clamp_(min=10 ** (FLOOR_DB / 10)).log10_().mul_(10).numpy()


@cache
def _constants(spec: Spec) -> tuple[torch.Tensor, torch.Tensor]:
    filter_bank = librosa.filters.mel(sr=spec.rate, n_fft=spec.window, n_mels=spec.bands)
    window = torch.hann_window(spec.window, dtype=torch.float64)
    return window, torch.from_numpy(filter_bank.T.copy())
