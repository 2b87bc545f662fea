"""Frozen pretrained encoders, cut down to hear one short window at a time.

They were trained on 10 or 30 s, and padding each window to that would waste nearly all the work.
So their tables of positions are cut to the window's length instead.
"""

import warnings
from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from safetensors import SafetensorError
from torch import Tensor, nn

from . import devices

RATE = 16_000
_HOP = 160  # Of both kinds' own spectrograms.


class Unusable(Exception):
    """The folder holds no whole encoder."""


class Encoder(ABC):
    """Maps windows of `samples` samples to each layer's mean and deviation, part by part."""

    network: Any

    def __init__(self, folder: Path, samples: int, device: str) -> None:
        self.samples, self.device = samples, devices.choose(device)
        transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        try:
            self._open(folder)
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise Unusable(str(error).strip().partition("\n")[0]) from None
        precision = torch.bfloat16 if devices.has_bfloat16(self.device) else torch.float32
        self.network.to(self.device, precision).eval()

    @torch.no_grad()
    def embed(self, windows: NDArray[np.float32], parts: int) -> NDArray[np.float32]:
        """(windows, samples) at `RATE` to (windows, parts, 2 × (layers + 1) × hidden size)."""
        found = []
        for part in (self._hear(windows) - self._positions).tensor_split(parts, dim=1):
            tokens = part.flatten(1, 2)
            mean = tokens.mean(1, keepdim=True)
            deviation = (tokens - mean).square_().mean(1, keepdim=True).sqrt_()
            found.append(torch.cat([mean, deviation], dim=2))
        return torch.cat(found, dim=1).cpu().numpy()

    @cached_property
    def _positions(self) -> Tensor:
        """What each place in a window says of itself, whatever the sound."""
        silence = self._hear(np.zeros((1, self.samples), np.float32))
        return silence - silence.mean(1, keepdim=True)

    def _hear(self, windows: NDArray[np.float32]) -> Tensor:
        inputs = self._spectrograms(windows).to(self.device, self.network.dtype)
        layers = self.network(inputs, output_hidden_states=True).hidden_states
        return self._in_time(torch.cat(layers, dim=2)).float()

    @abstractmethod
    def _in_time(self, tokens: Tensor) -> Tensor:
        """(windows, tokens, width) as (windows, steps of time, tokens of a step, width)."""

    @abstractmethod
    def _open(self, folder: Path) -> None:
        """Load the network and its front end, and shorten them."""

    @abstractmethod
    def _spectrograms(self, windows: NDArray[np.float32]) -> Tensor:
        """The network's input."""


class Whisper(Encoder):
    def _open(self, folder: Path) -> None:
        self._front: Any = transformers.WhisperFeatureExtractor.from_pretrained(folder)
        self.network = _network(transformers.WhisperModel, folder, "encoder.").encoder
        positions = self.network.embed_positions.weight[: self.samples // _HOP // 2]
        self.network.embed_positions = nn.Embedding.from_pretrained(positions)  # type: ignore[no-untyped-call]
        self.network.config.max_source_positions = len(positions)

    def _spectrograms(self, windows: NDArray[np.float32]) -> Tensor:
        made = self._front(windows, sampling_rate=RATE, max_length=self.samples)
        return torch.from_numpy(np.asarray(made["input_features"]))

    def _in_time(self, tokens: Tensor) -> Tensor:
        return tokens.unsqueeze(2)


class SpectrogramTransformer(Encoder):
    def _open(self, folder: Path) -> None:
        frames = self.samples // _HOP
        with warnings.catch_warnings():  # One of its bands is empty, as it was in training.
            warnings.filterwarnings("ignore", "At least one mel filter")
            self._front: Any = transformers.ASTFeatureExtractor.from_pretrained(folder)
        self.network = _network(transformers.ASTModel, folder, "")
        embeddings, config = self.network.embeddings, self.network.config
        bands, steps = embeddings.get_shape(config)
        if config.max_length < frames:
            raise Unusable(f"it hears less than {self.samples / RATE:g} s at a time.")
        config.max_length = self._front.max_length = frames
        kept = embeddings.get_shape(config)[1]
        tokens, patches = embeddings.position_embeddings[0].split([2, bands * steps])
        patches = patches.unflatten(0, (bands, steps))[:, :kept].flatten(0, 1)
        embeddings.position_embeddings = nn.Parameter(torch.cat([tokens, patches])[None])

    def _spectrograms(self, windows: NDArray[np.float32]) -> Tensor:
        made = self._front(list(windows), sampling_rate=RATE)
        return torch.from_numpy(np.asarray(made["input_values"]))

    def _in_time(self, tokens: Tensor) -> Tensor:
        bands, steps = self.network.embeddings.get_shape(self.network.config)
        return torch.unflatten(tokens[:, 2:], 1, (bands, steps)).swapaxes(1, 2)


KINDS: dict[str, type[Encoder]] = {
    "whisper": Whisper,
    "audio-spectrogram-transformer": SpectrogramTransformer,
}
"""By the `model_type` in their config.json."""


def _network(kind: Any, folder: Path, needed: str) -> Any:
    """From safetensors alone, into a class of transformers' own, so no file's code is ever run."""
    network, found = kind.from_pretrained(
        folder,
        use_safetensors=True,
        local_files_only=True,
        attn_implementation="sdpa",  # Or config.json could name a kernel to fetch from the hub.
        output_loading_info=True,
    )
    # transformers would fill the gaps with random numbers.
    if missing := sorted(key for key in found["missing_keys"] if key.startswith(needed)):
        raise Unusable(f"its weights lack {missing[0]}.")
    return network
