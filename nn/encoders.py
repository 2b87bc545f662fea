"""Frozen pretrained encoders, which take one window of a few seconds at a time.

Whisper and AST were trained on 30 and 10 s, and padding each window to that would waste nearly all
the work. So their position embeddings are truncated to the window's length instead.
"""

import logging
import pickle
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.nn import functional as F
from transformers.audio_utils import mel_filter_bank

from . import devices
from .embedding_method import LOG_OFFSET, WHISPER_PEAKS, EmbeddingMethod
from .embedding_method import WHISPER_FRAME as _FRAME
from .embedding_method import WHISPER_HOP as _HOP
from .onnx_features import FLOAT16_MAX
from .onnx_graph import OPSET

if TYPE_CHECKING:
    from onnx import ModelProto

SAMPLE_RATE = 16_000


class UnusableEncoderError(Exception):
    """The folder does not hold a complete, supported encoder."""


class Encoder(ABC):
    """Maps windows of `samples` samples to embeddings. No window affects another."""

    network: Any
    loud_peak: ClassVar[float]
    """The peak mel power of a loud recording, to which each window is scaled."""
    quietest_peak: ClassVar[float]
    """That of white noise at about -85 dBFS. Anything quieter is not amplified further."""

    def __init__(
        self, folder: Path, samples: int, method: EmbeddingMethod, device: str, exact: bool = False
    ) -> None:
        """It computes in bfloat16 where the hardware has that, unless `exact`."""
        self.samples, self.method, self.device = samples, method, devices.choose(device)
        transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        try:
            self._load(folder)
        except (pickle.UnpicklingError, EOFError):
            raise UnusableEncoderError("its weights are damaged, or hold code.") from None
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise UnusableEncoderError(str(error).strip().partition("\n")[0]) from None
        is_rounded = devices.has_bfloat16(self.device) and not exact
        self.network.to(self.device, torch.bfloat16 if is_rounded else torch.float32).eval()

    @torch.no_grad()
    def embed(self, windows: NDArray[np.float32], parts: int) -> NDArray[np.float32]:
        """(windows, samples) at 16 kHz to (windows, parts, width), for equal parts in time."""
        return self._embed(torch.from_numpy(windows), parts).cpu().numpy()

    @torch.no_grad()
    def as_onnx(self, parts: int) -> "ModelProto":
        """`embed`, traced, without the outer two parts, which are only context."""
        encoder = self

        class Traced(nn.Module):
            def __init__(self) -> None:
                super().__init__()
                self.network = encoder.network

            def forward(self, windows: Tensor) -> Tensor:
                inner = encoder._embed(windows, parts)[:, 1:-1]
                return inner.clamp(-FLOAT16_MAX, FLOAT16_MAX).half()

        example = torch.zeros(2, self.samples)
        self._embed(example, parts)  # What is cached must not be traced.
        logging.getLogger("torch.onnx").setLevel(logging.ERROR)
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                Traced().eval(),
                (example,),
                output_names=["frames"],
                opset_version=OPSET,
                dynamic_shapes=[{0: "windows"}],
                verbose=False,
            )
        assert program
        return program.model_proto

    def _embed(self, windows: Tensor, parts: int) -> Tensor:
        states = self._pooled_states(windows)
        if self.method.subtracts_position:
            states = [state - bias for state, bias in zip(states, self._position_bias, strict=True)]
        pooled = []
        for state in states:
            by_part = [self._pool(part.flatten(1, 2)) for part in state.tensor_split(parts, dim=1)]
            pooled.append(torch.stack(by_part, dim=1))
        return torch.cat(pooled, dim=3).flatten(2)

    def inputs(self, windows: Tensor) -> Tensor:
        """The network's input: log-mels, relative to each window's peak if the method says so."""
        power = self._mel_power(windows)
        if (range_db := self.method.range_db) is not None:
            peaks = power.amax((1, 2), keepdim=True).clamp(min=self.quietest_peak)
            power = (power / peaks + 10 ** (-range_db / 10)) * self.loud_peak
        return self._log_mels(power)

    def _pool(self, tokens: Tensor) -> Tensor:
        """(windows, tokens, width) to (windows, statistics, width)."""
        mean = tokens.mean(1, keepdim=True, dtype=torch.float32)
        if self.method.pooling == "mean_and_std":
            return torch.cat([mean, (tokens - mean).square_().mean(1, keepdim=True).sqrt_()], dim=1)
        return (mean + LOG_OFFSET).log() if self.method.pooling == "log_mean" else mean

    @cached_property
    def _position_bias(self) -> list[Tensor]:
        silence = [state.float() for state in self._pooled_states(torch.zeros(1, self.samples))]
        return [state - state.mean(1, keepdim=True) for state in silence]

    def _pooled_states(self, windows: Tensor) -> list[Tensor]:
        inputs = self.inputs(windows).to(self.device, self.network.dtype)
        return list(self._states(inputs))[-(self.method.last_states or 0) :]

    @abstractmethod
    def _load(self, folder: Path) -> None:
        """Load the network and its mel filters, and fit both to one window."""

    @abstractmethod
    def _mel_power(self, windows: Tensor) -> Tensor:
        """(windows, frames, bands), as the encoder's feature extractor has it before the log."""

    @abstractmethod
    def _log_mels(self, power: Tensor) -> Tensor:
        """The rest of what the feature extractor does."""

    @abstractmethod
    def _states(self, inputs: Tensor) -> Iterator[Tensor]:
        """Each is (windows, steps of time, tokens of a step, width)."""


class Whisper(Encoder):
    """For a GPU. On the CPU, `onnx_features.whisper` gives the same embeddings sooner."""

    loud_peak, quietest_peak = WHISPER_PEAKS

    def _load(self, folder: Path) -> None:
        extractor = transformers.WhisperFeatureExtractor.from_pretrained(folder)
        self._filters = torch.from_numpy(extractor.mel_filters).float()
        self.network = _load_network(
            transformers.WhisperModel, folder, "encoder.", decoder_layers=0
        ).encoder
        self.network.layers = self.network.layers[: self.method.layers]

    def _mel_power(self, windows: Tensor) -> Tensor:
        return _power_spectra(windows, _FRAME, _HOP)[:, :-1] @ self._filters

    def _log_mels(self, power: Tensor) -> Tensor:
        logs = power.clamp(min=1e-10).log10().mT
        return (logs.maximum(logs.amax((1, 2), keepdim=True) - 8) + 4) / 4

    def _states(self, inputs: Tensor) -> Iterator[Tensor]:
        """`WhisperEncoder.forward`, which neither takes a short input nor gives its activations."""
        network, is_hidden = self.network, self.method.states == "hidden"
        hidden = F.gelu(network.conv2(F.gelu(network.conv1(inputs)))).mT
        hidden = hidden + network.embed_positions.weight[: hidden.shape[1]]
        for layer in network.layers:
            attended = hidden + layer.self_attn(layer.self_attn_layer_norm(hidden))[0]
            activations = layer.activation_fn(layer.fc1(layer.final_layer_norm(attended)))
            yield (hidden if is_hidden else activations).unsqueeze(2)
            if is_hidden or layer is not network.layers[-1]:
                hidden = attended + layer.fc2(activations)
        if is_hidden:
            yield network.layer_norm(hidden).unsqueeze(2)


class SpectrogramTransformer(Encoder):
    loud_peak, quietest_peak = 100, 4e-5
    _FFT = 512

    def _load(self, folder: Path) -> None:
        with warnings.catch_warnings():  # One of its bands is empty, as it was in training.
            warnings.filterwarnings("ignore", "At least one mel filter")
            self._extractor: Any = transformers.ASTFeatureExtractor.from_pretrained(folder)
            filters = mel_filter_bank(
                self._FFT // 2 + 1,
                self._extractor.num_mel_bins,
                min_frequency=20,
                max_frequency=SAMPLE_RATE // 2,
                sampling_rate=SAMPLE_RATE,
                mel_scale="kaldi",
                triangularize_in_mel_space=True,
            )
        self._filters = torch.from_numpy(filters).float()
        self.network = _load_network(transformers.ASTModel, folder, "")
        embeddings, config = self.network.embeddings, self.network.config
        bands, steps = embeddings.get_shape(config)
        if config.max_length < self.samples // _HOP:
            raise _too_short(self.samples)
        config.max_length = self.samples // _HOP
        kept = embeddings.get_shape(config)[1]
        tokens, patches = embeddings.position_embeddings[0].split([2, bands * steps])
        patches = patches.unflatten(0, (bands, steps))[:, :kept].flatten(0, 1)
        embeddings.position_embeddings = nn.Parameter(torch.cat([tokens, patches])[None])

    def _mel_power(self, windows: Tensor) -> Tensor:
        """Kaldi's filter bank: each frame loses its mean, and is pre-emphasised."""
        frames = windows.double().unfold(1, _FRAME, _HOP)
        frames = frames - frames.mean(2, keepdim=True)
        frames = frames - 0.97 * torch.cat([frames[..., :1], frames[..., :-1]], dim=2)
        taper = torch.hann_window(_FRAME, periodic=False, dtype=frames.dtype)
        power: Tensor = torch.fft.rfft(frames * taper, self._FFT).abs().square()
        return power.float() @ self._filters

    def _log_mels(self, power: Tensor) -> Tensor:
        logs = power.clamp(min=torch.finfo(torch.float32).eps).log()
        logs = F.pad(logs, (0, 0, 0, self.samples // _HOP - logs.shape[1]))
        return self._extractor.normalize(logs) if self._extractor.do_normalize else logs

    def _states(self, inputs: Tensor) -> Iterator[Tensor]:
        bands, steps = self.network.embeddings.get_shape(self.network.config)
        for tokens in self.network(inputs, output_hidden_states=True).hidden_states:
            yield tokens[:, 2:].unflatten(1, (bands, steps)).swapaxes(1, 2)


class Clap(Encoder):
    """CLAP's audio network, HTS-AT. It takes 10 s, which a window is repeated to fill.

    That is how CLAP was trained on short clips. Its last stage attends over all 10 s, so windows
    that shared an input would alter each other's embeddings.
    """

    loud_peak, quietest_peak = 100, 6e-7
    _STEPS_PER_S = 20  # Finer than any pooled stage's tokens, so each counts by its overlap.

    def _load(self, folder: Path) -> None:
        extractor: Any = transformers.ClapFeatureExtractor.from_pretrained(folder)
        is_fused = extractor.truncation == "fusion"
        filters = extractor.mel_filters if is_fused else extractor.mel_filters_slaney
        self._extractor, self._filters = extractor, torch.from_numpy(filters).float()
        self._repeats = int(extractor.max_length_s * SAMPLE_RATE // self.samples)
        if not self._repeats:
            raise _too_short(self.samples)
        kind = transformers.ClapAudioModelWithProjection
        self.network = _load_network(kind, folder, "audio_model.", attention="eager").audio_model

    def _mel_power(self, windows: Tensor) -> Tensor:
        extractor = self._extractor
        length = self.samples * extractor.sampling_rate // SAMPLE_RATE
        # Resampling by FFT treats a window as periodic, which it is once it is repeated.
        spectrum = torch.view_as_real(torch.fft.rfft(windows))  # ONNX cannot pad complex numbers.
        widened = F.pad(spectrum, (0, 0, 0, length // 2 + 1 - spectrum.shape[1]))
        upsampled = torch.fft.irfft(torch.view_as_complex(widened), length) * length / self.samples
        filled = upsampled.repeat(1, self._repeats)
        filled = F.pad(filled, (0, extractor.nb_max_samples - filled.shape[1]))
        spectra = _power_spectra(filled, extractor.fft_window_size, extractor.hop_length)
        return spectra @ self._filters

    def _log_mels(self, power: Tensor) -> Tensor:
        return 10 * power.clamp(min=1e-10).log10().unsqueeze(1)

    def _states(self, inputs: Tensor) -> Iterator[Tensor]:
        """Each stage's output. A step's tokens are those of all the bands, in all the repeats."""
        encoder = self.network.audio_encoder
        stages = encoder(
            inputs,
            is_longer=torch.zeros(len(inputs), 1),  # A fused model then fuses nothing.
            output_hidden_states=True,
            output_hidden_states_before_downsampling=True,
        ).hidden_states
        steps = self.samples * self._STEPS_PER_S // SAMPLE_RATE
        seconds = (torch.arange(self._repeats * steps) + 0.5) / self._STEPS_PER_S
        shares = seconds.view(self._repeats, steps).T / self._extractor.max_length_s
        *images, last = (stage.permute(0, 2, 3, 1) for stage in stages)
        for image in [*images, encoder.norm(last)]:
            # The image holds consecutive strips of the spectrogram, one below the other.
            by_time = image.unflatten(1, (encoder.freq_ratio, -1)).swapaxes(2, 3).flatten(1, 2)
            yield by_time[:, (shares * by_time.shape[1]).long()].flatten(2, 3)


KINDS: dict[str, type[Encoder]] = {
    "whisper": Whisper,
    "audio-spectrogram-transformer": SpectrogramTransformer,
    "clap": Clap,
}
"""By the `model_type` in their config.json."""


def _power_spectra(windows: Tensor, n_fft: int, hop: int) -> Tensor:
    """(windows, frames, frequencies), of centred frames with a Hann window."""
    spectra = torch.stft(windows, n_fft, hop, window=torch.hann_window(n_fft), return_complex=True)
    return (spectra.real.square() + spectra.imag.square()).mT


def _too_short(samples: int) -> UnusableEncoderError:
    return UnusableEncoderError(f"it takes less than {samples / SAMPLE_RATE:g} s at a time.")


def _load_network(
    kind: Any, folder: Path, needed: str, attention: str = "sdpa", **config: int
) -> Any:
    """Load only tensors, into one of transformers' own classes, so no remote code is run."""
    network, found = kind.from_pretrained(
        folder,
        use_safetensors=(folder / "model.safetensors").is_file(),
        weights_only=True,
        local_files_only=True,
        attn_implementation=attention,  # Or config.json could name a kernel to fetch from the hub.
        output_loading_info=True,
        **config,
    )
    # transformers would fill the gaps with random numbers.
    if missing := sorted(key for key in found["missing_keys"] if key.startswith(needed)):
        raise UnusableEncoderError(f"its weights lack {missing[0]}.")
    return network
