"""Embeddings of a pretrained encoder, one for each hop of audio."""

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from earmark.audio import pretrained
from earmark.audio.decode import Samples
from earmark.audio.specs import Embeddings
from earmark.errors import EarmarkError, InputError
from earmark.nn.devices import DeviceUnavailable

if TYPE_CHECKING:
    from earmark.nn.encoders import Encoder

_LARGEST = float(np.finfo(np.float16).max)


def embed(samples: Samples, spec: Embeddings, device: str) -> NDArray[np.float32]:
    """(frames, width), of the samples that `spec.samples` names."""
    windows = sliding_window_view(samples, spec.window)[:: spec.frames_per_window * spec.hop].copy()
    hops = _encoder(spec, device).embed(windows, parts=spec.window // spec.hop)
    return hops[:, 1:-1].reshape(-1, spec.bands).clip(-_LARGEST, _LARGEST)


@lru_cache(maxsize=1)
def _encoder(spec: Embeddings, device: str) -> "Encoder":
    folder = pretrained.folder_of(spec.encoder)
    from earmark.nn import encoders  # Loads transformers, which takes seconds.

    try:
        return encoders.KINDS[spec.encoder.kind](folder, spec.window, device)
    except DeviceUnavailable as error:
        raise EarmarkError(f"machine.device: {error}") from None
    except encoders.Unusable as reason:
        raise InputError(f"The encoder {spec.encoder.source} cannot be used: {reason}") from None
