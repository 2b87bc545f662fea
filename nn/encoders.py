"""Frozen pretrained encoders, shortened to take one window of a few seconds at a time.

They were trained on 10 or 30 s, and padding each window to that would waste nearly all the work.
So their position embeddings are truncated to the window's length instead.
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

SAMPLE_RATE = 16_000
_HOP = 160  # Of the spectrograms that both kinds of encoder take.


class UnusableEncoderError(Exception):
    """The folder does not hold a complete, supported encoder."""


class Encoder(ABC):
    """Maps windows of `samples` samples to the mean and std of each layer's hidden states."""

    network: Any

    def __init__(self, folder: Path, samples: int, device: str) -> None:
        self.samples, self.device = samples, devices.choose(device)
        transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        try:
            self._load(folder)
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise UnusableEncoderError(str(error).strip().partition("\n")[0]) from None
        precision = torch.bfloat16 if devices.has_bfloat16(self.device) else torch.float32
        self.network.to(self.device, precision).eval()

    @torch.no_grad()
    def embed(self, windows: NDArray[np.float32], parts: int) -> NDArray[np.float32]:
        """(windows, samples) at 16 kHz to (windows, parts, 2 × (layers + 1) × hidden size)."""
        found = []
        for part in (self._hidden_states(windows) - self._position_bias).tensor_split(parts, dim=1):
            tokens = part.flatten(1, 2)
            mean = tokens.mean(1, keepdim=True)
            std = (tokens - mean).square_().mean(1, keepdim=True).sqrt_()
            found.append(torch.cat([mean, std], dim=2))
        return torch.cat(found, dim=1).cpu().numpy()

    @cached_property
    def _position_bias(self) -> Tensor:
        """The part of the hidden states that depends only on position, measured on silence."""
        silence = self._hidden_states(np.zeros((1, self.samples), np.float32))
        return silence - silence.mean(1, keepdim=True)

    def _hidden_states(self, windows: NDArray[np.float32]) -> Tensor:
        inputs = self._spectrograms(windows).to(self.device, self.network.dtype)
        layers = self.network(inputs, output_hidden_states=True).hidden_states
        return self._by_time_step(torch.cat(layers, dim=2)).float()

    @abstractmethod
    def _by_time_step(self, tokens: Tensor) -> Tensor:
        """(windows, tokens, width) as (windows, steps of time, tokens of a step, width)."""

    @abstractmethod
    def _load(self, folder: Path) -> None:
        """Load the network and its feature extractor, and shorten both to one window."""

    @abstractmethod
    def _spectrograms(self, windows: NDArray[np.float32]) -> Tensor:
        """The network's input."""


class Whisper(Encoder):
    def _load(self, folder: Path) -> None:
        self._extractor: Any = transformers.WhisperFeatureExtractor.from_pretrained(folder)
        self.network = _load_network(transformers.WhisperModel, folder, "encoder.").encoder
        positions = self.network.embed_positions.weight[: self.samples // _HOP // 2]
        self.network.embed_positions = nn.Embedding.from_pretrained(positions)  # type: ignore[no-untyped-call]
        self.network.config.max_source_positions = len(positions)

    def _spectrograms(self, windows: NDArray[np.float32]) -> Tensor:
        extracted = self._extractor(windows, sampling_rate=SAMPLE_RATE, max_length=self.samples)
        return torch.from_numpy(np.asarray(extracted["input_features"]))

    def _by_time_step(self, tokens: Tensor) -> Tensor:
        return tokens.unsqueeze(2)


class SpectrogramTransformer(Encoder):
    def _load(self, folder: Path) -> None:
        frames = self.samples // _HOP
        with warnings.catch_warnings():  # One of its bands is empty, as it was in training.
            warnings.filterwarnings("ignore", "At least one mel filter")
            self._extractor: Any = transformers.ASTFeatureExtractor.from_pretrained(folder)
        self.network = _load_network(transformers.ASTModel, folder, "")
        embeddings, config = self.network.embeddings, self.network.config
        bands, steps = embeddings.get_shape(config)
        if config.max_length < frames:
            raise UnusableEncoderError(
                f"it takes less than {self.samples / SAMPLE_RATE:g} s at a time."
            )
        config.max_length = self._extractor.max_length = frames
        kept = embeddings.get_shape(config)[1]
        tokens, patches = embeddings.position_embeddings[0].split([2, bands * steps])
        patches = patches.unflatten(0, (bands, steps))[:, :kept].flatten(0, 1)
        embeddings.position_embeddings = nn.Parameter(torch.cat([tokens, patches])[None])

    def _spectrograms(self, windows: NDArray[np.float32]) -> Tensor:
        extracted = self._extractor(list(windows), sampling_rate=SAMPLE_RATE)
        return torch.from_numpy(np.asarray(extracted["input_values"]))

    def _by_time_step(self, tokens: Tensor) -> Tensor:
        bands, steps = self.network.embeddings.get_shape(self.network.config)
        return torch.unflatten(tokens[:, 2:], 1, (bands, steps)).swapaxes(1, 2)


KINDS: dict[str, type[Encoder]] = {
    "whisper": Whisper,
    "audio-spectrogram-transformer": SpectrogramTransformer,
}
"""By the `model_type` in their config.json."""


def _load_network(kind: Any, folder: Path, needed: str) -> Any:
    """Load only safetensors, into one of transformers' own classes, so no remote code is run."""
    network, found = kind.from_pretrained(
        folder,
        use_safetensors=True,
        local_files_only=True,
        attn_implementation="sdpa",  # Or config.json could name a kernel to fetch from the hub.
        output_loading_info=True,
    )
    # transformers would fill the gaps with random numbers.
    if missing := sorted(key for key in found["missing_keys"] if key.startswith(needed)):
        raise UnusableEncoderError(f"its weights lack {missing[0]}.")
    return network
