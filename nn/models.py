"""The models by name, and their weights on disk."""

from collections.abc import Callable
from pathlib import Path

import safetensors.torch
import torch

from .by_clip import ByClip
from .by_segment import BySegment
from .clips import Labelled
from .method import Method, Recipe
from .piczak import Piczak
from .probe import ByEmbedding, Probe
from .tagger import Tagger
from .walnet import WalNet

Teaching = Callable[[Tagger, Labelled, Recipe], Method]

MODELS: dict[str, tuple[type[Tagger], Teaching]] = {
    "walnet": (WalNet, ByClip),
    "piczak": (Piczak, BySegment),
    "probe": (Probe, ByEmbedding),
}


def method_of(model: Tagger) -> Teaching:
    return dict(MODELS.values())[type(model)]


def build(name: str, n_labels: int, pooling: str = "mean", seed: int = 0, **shape: int) -> Tagger:
    """An untrained model on the CPU, whose weights depend on `seed` alone."""
    model = _empty(name, n_labels, pooling, **shape)
    model.initialise(torch.Generator().manual_seed(seed))
    return _ready(model)


def save(model: Tagger, path: Path) -> None:
    """Write the weights and batch-norm statistics as safetensors."""
    tensors = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    path.write_bytes(safetensors.torch.save(tensors))


def load(name: str, n_labels: int, pooling: str, path: Path, **shape: int) -> Tagger:
    """The model that `save` wrote, on the CPU."""
    model = _empty(name, n_labels, pooling, **shape)
    model.load_state_dict(safetensors.torch.load_file(path))
    return _ready(model)


def _empty(name: str, n_labels: int, pooling: str, **shape: int) -> Tagger:
    if name not in MODELS:
        raise ValueError(f'No model "{name}". Choose from: {", ".join(MODELS)}.')
    # Anywhere but on the meta device, layers draw their weights from the global generator.
    with torch.device("meta"):
        model = MODELS[name][0](n_labels, pooling, **shape)
    return model.to_empty(device="cpu")


def _ready(model: Tagger) -> Tagger:
    for parameter in model.parameters():
        if parameter.ndim == 4:
            parameter.data = parameter.data.to(memory_format=torch.channels_last)
    return model.eval()
