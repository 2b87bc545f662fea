"""The models by name, and their weights on disk. Each is a file here, with an `ABOUT`."""

from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import safetensors.torch
import torch

from .clips import Labelled
from .method import Method, Recipe
from .tagger import Tagger

Teaching = Callable[[Tagger, Labelled, Recipe], Method]


def method_of(model: Tagger) -> Teaching:
    method: Teaching = _part(type(model).__module__.rpartition(".")[2], "method")
    return method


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
    network: type[Tagger] = _part(name, "network")
    # Anywhere but on the meta device, layers draw their weights from the global generator.
    with torch.device("meta"):
        model = network(n_labels, pooling, **shape)
    return model.to_empty(device="cpu")


def _part(name: str, which: str) -> Any:
    about = resolve_name(f"{__package__}.{name}:ABOUT")
    return resolve_name(f"{__package__}.{about[which]}")


def _ready(model: Tagger) -> Tagger:
    for parameter in model.parameters():
        if parameter.ndim == 4:
            parameter.data = parameter.data.to(memory_format=torch.channels_last)
    return model.eval()
