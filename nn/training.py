"""The training loop: epoch after epoch of a model's method, keeping the best."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from . import checkpoints, devices, models
from .clips import Labelled
from .method import Recipe, finite
from .scoring import clip_logits
from .tagger import Tagger

Quality = Callable[[NDArray[np.bool_], NDArray[np.float32]], float]
"""Maps (clips, labels) targets and scores to a figure where more is better."""


@dataclass(frozen=True)
class Epoch:
    epoch: int
    train_loss: float
    val_loss: float
    val_map: float
    seconds: float


@dataclass(frozen=True)
class Fit:
    epochs: list[Epoch]
    best_epoch: int


def fit(
    model: Tagger,
    train: Labelled,
    val: Labelled,
    recipe: Recipe,
    *,
    checkpoint: Path,
    quality: Quality,
    advance: Callable[[int], None],
) -> Fit:
    """Train a new model, and leave it holding the weights of its best validation epoch.

    `checkpoint` is rewritten after every epoch, and training resumes from it unchanged.
    `advance` counts training frames, out of `epochs * sum(lengths)`.
    """
    _check(model, train, val, recipe)
    devices.keep_freed_memory()
    model.to(devices.choose(recipe.device))
    method = models.method_of(model)(model, train, recipe)
    history: list[Epoch] = []
    best_weights: dict[str, Tensor] = {}

    key = _fingerprint(model, train, val, recipe)
    if saved := checkpoints.read(checkpoint, key):
        model.load_state_dict(saved["weights"])
        method.optimiser.load_state_dict(saved["optimiser"])
        history = [Epoch(**epoch) for epoch in saved["history"]]
        best_weights = saved["best_weights"]
        advance(len(history) * sum(train.clips.lengths))

    for number in range(len(history) + 1, recipe.epochs + 1):
        started = time.perf_counter()
        train_loss = method.epoch(number, advance)
        logits = clip_logits(model, val.clips, recipe.device)
        val_loss = finite(method.loss(logits, val.targets), number)
        val_map = float(quality(val.targets, logits.sigmoid().numpy()))
        history.append(Epoch(number, train_loss, val_loss, val_map, time.perf_counter() - started))
        if _best(history) == number:
            best_weights = {name: value.clone() for name, value in model.state_dict().items()}
        state = {
            "weights": model.state_dict(),
            "optimiser": method.optimiser.state_dict(),
            "history": [asdict(epoch) for epoch in history],
            "best_weights": best_weights,
        }
        checkpoints.write(checkpoint, key, state)

    model.load_state_dict(best_weights)
    model.eval()
    return Fit(history, _best(history))


def _best(history: list[Epoch]) -> int:
    """The epoch with the highest MAP, then the lowest loss. An undefined MAP ranks last."""
    return max(history, key=lambda e: (np.nan_to_num(e.val_map, nan=-np.inf), -e.val_loss)).epoch


def _fingerprint(model: Tagger, train: Labelled, val: Labelled, recipe: Recipe) -> str:
    """Tell one training from another. It may move to another device and remain the same."""
    digest = hashlib.sha256(f"{model} {model.pooling} {replace(recipe, device='')}".encode())
    for split in (train, val):
        digest.update(np.asarray(split.clips.lengths, np.int64).tobytes())
        digest.update(split.targets.tobytes())
    return digest.hexdigest()


def _check(model: Tagger, train: Labelled, val: Labelled, recipe: Recipe) -> None:
    if recipe.epochs < 1 or recipe.batch_size < 1:
        raise ValueError("Training needs at least one epoch, and at least one clip per batch.")
    for name, split in (("training", train), ("validation", val)):
        clips, labels = split.targets.shape
        if clips == 0:
            raise ValueError(f"There are no {name} clips.")
        if labels != model.n_labels:
            raise ValueError(f"The model has {model.n_labels} labels, the {name} clips {labels}.")
