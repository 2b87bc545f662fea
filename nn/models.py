"""The base class of all models, and how a model is built, saved and loaded."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .registry import CUSTOM, MODELS, import_class

POOLINGS = ("mean", "max")


class Tagger(nn.Module, ABC):
    """A network that scores each segment of a clip, and pools those into the clip's score.

    Segment i covers frames [i * segment_hop, i * segment_hop + segment_frames).
    """

    segment_frames: int
    segment_hop: int
    context_hops: int
    """How far a segment's receptive field extends past each of its ends, in whole hops."""

    train_chunk_segments: int = 40
    """The most segments of one clip in a training forward pass. It bounds activation memory."""

    eval_chunk_segments: int = 48
    """The same, for inference."""

    eval_batch_frames: int = 3584
    """The most frames in one inference batch on the CPU."""

    cuda_micro_batch: int = 8
    """The most clips in one training forward pass on CUDA."""

    is_exclusive: bool = False
    """Whether labels are mutually exclusive, so that a segment's probabilities sum to 1."""

    uses_global_rng: bool = False
    """Whether `forward` may draw from torch's global generator, as `nn.Dropout` does."""

    output: nn.Linear
    """The last layer, which gives one logit per label."""

    def __init__(self, n_labels: int, pooling: str) -> None:
        super().__init__()
        if pooling not in POOLINGS:
            raise ValueError(f'No pooling "{pooling}". Choose from: {", ".join(POOLINGS)}.')
        self.n_labels = n_labels
        self.pooling = pooling

    @abstractmethod
    def forward(self, logmels: Sequence[Tensor]) -> Sequence[Tensor]:
        """Map each (frames, bands) log-mel, of any length, to (segments, labels) float32 logits."""

    def count_segments(self, frames: int) -> int:
        """At least one. A tail of more than half a hop is padded and gets a segment of its own."""
        hops, tail = divmod(max(0, frames - self.segment_frames), self.segment_hop)
        return 1 + hops + (2 * tail > self.segment_hop)

    @property
    def device(self) -> torch.device:
        return self.output.weight.device

    def for_inference(self) -> "Tagger":
        """The model in eval mode. It may be a copy, valid until the weights or device change."""
        return self.eval()

    def pool(self, logits: Tensor, log_weights: Tensor | float = 0) -> Tensor:
        """Map (segments, labels) logits to the (labels,) logit of their pooled probability.

        The mean is taken in the log domain, as log Σp − log Σ(1 − p), so that a confident
        mistake keeps a finite loss and a useful gradient. A segment whose `log_weights` is −∞
        is left out, so that clips can be padded and pooled as (segments, clips, labels).
        """
        if self.pooling == "max":
            return (logits + log_weights).amax(0)
        log_sums = (F.logsigmoid(torch.stack([logits, -logits])) + log_weights).logsumexp(1)
        return log_sums[0] - log_sums[1]

    def initialise(self, generator: torch.Generator) -> None:
        """Initialise every parameter and buffer, with `generator` as the only randomness."""
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.kaiming_uniform_(layer.weight, a=5**0.5, generator=generator)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)
            elif isinstance(layer, nn.BatchNorm2d):
                layer.reset_parameters()

    def load_weights(self, weights: dict[str, Tensor]) -> None:
        self.load_state_dict(weights)

    def set_prior(self, logits: Tensor) -> None:
        """Set the output bias to the (labels,) log-odds of each label in the training set."""
        self.output.bias.data.copy_(logits)


def build(name: str, n_labels: int, pooling: str = "mean", seed: int = 0, **shape: int) -> Tagger:
    """An untrained built-in model on the CPU, whose weights depend on `seed` alone."""
    model = _uninitialised(name, n_labels, pooling, **shape)
    model.initialise(torch.Generator().manual_seed(seed))
    return _channels_last(model).eval()


def save(model: Tagger, path: Path) -> None:
    """Write the weights and buffers as safetensors."""
    import safetensors.torch  # Training and the GPU benchmark run without it.

    # Copied, because safetensors refuses tensors that share memory, as tied weights do.
    tensors = {
        name: tensor.to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in model.state_dict().items()
    }
    path.write_bytes(safetensors.torch.save(tensors))


def load(name: str, n_labels: int, pooling: str, path: Path, **shape: int) -> Tagger:
    """The built-in model that `save` wrote, on the CPU."""
    model = _uninitialised(name, n_labels, pooling, **shape)
    load_weights(model, path)
    return _channels_last(model).eval()


def load_weights(model: Tagger, path: Path) -> None:
    import safetensors.torch

    model.load_weights(safetensors.torch.load_file(path))


def trainer_class(model: Tagger) -> Callable[..., Any]:
    """The `Trainer` that the registry names for this model's network."""
    network = f"{type(model).__module__.rpartition('.')[2]}:{type(model).__name__}"
    spec = next(spec for spec in (*MODELS.values(), CUSTOM) if spec.network == network)
    assert spec.trainer
    trainer: Callable[..., Any] = import_class(spec.trainer)
    return trainer


def _uninitialised(name: str, n_labels: int, pooling: str, **shape: int) -> Tagger:
    network: type[Tagger] = import_class(MODELS[name].network)
    # On any device but meta, layers would initialise themselves from the global generator.
    with torch.device("meta"):
        model = network(n_labels, pooling, **shape)
    return model.to_empty(device="cpu")


def _channels_last(model: Tagger) -> Tagger:
    for parameter in model.parameters():
        if parameter.ndim == 4:
            parameter.data = parameter.data.to(memory_format=torch.channels_last)
    return model
