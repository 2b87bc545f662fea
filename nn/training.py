"""The training loop: binary cross-entropy on pooled probabilities, Adam, and the best epoch."""

import hashlib
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from . import checkpoints, devices, passes
from .clips import Clips, Labelled, LogMel, stream
from .scoring import segment_logits
from .tagger import Tagger

Quality = Callable[[NDArray[np.bool_], NDArray[np.float32]], float]
"""Maps (clips, labels) targets and scores to a figure where more is better."""

Indices = NDArray[np.int64]

WARM_UP_SHARE = 0.1
SETTLING_CLIPS = 64


@dataclass(frozen=True)
class Recipe:
    epochs: int
    batch_size: int
    """Clips per step, whatever their length, so that long clips get as many steps as short."""
    learning_rate: float
    """The peak: the rate climbs to it, then falls along a cosine to zero."""
    seed: int
    device: str = "auto"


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


class Diverged(Exception):
    """The loss is no longer a finite number."""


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

    `checkpoint` is rewritten after every epoch, and training resumes from it. An epoch's
    randomness comes from the seed and its number alone, so resuming changes nothing.
    `advance` counts training frames, out of `epochs * sum(lengths)`.
    """
    _check(model, train, val, recipe)
    devices.keep_freed_memory()
    model.to(devices.choose(recipe.device))
    _start_at_prior(model, train.targets)
    optimiser = torch.optim.Adam(model.parameters(), fused=True)
    history: list[Epoch] = []
    best_weights: dict[str, Tensor] = {}

    key = _fingerprint(model, train, val, recipe)
    if saved := checkpoints.read(checkpoint, key):
        model.load_state_dict(saved["weights"])
        optimiser.load_state_dict(saved["optimiser"])
        history = [Epoch(**epoch) for epoch in saved["history"]]
        best_weights = saved["best_weights"]
        advance(len(history) * sum(train.clips.lengths))

    for number in range(len(history) + 1, recipe.epochs + 1):
        started = time.perf_counter()
        train_loss = _train_epoch(model, optimiser, train, recipe, number, advance)
        val_loss, val_map = _validate(model, val, recipe, number, quality)
        history.append(Epoch(number, train_loss, val_loss, val_map, time.perf_counter() - started))
        if _best(history) == number:
            best_weights = {name: value.clone() for name, value in model.state_dict().items()}
        state = {
            "weights": model.state_dict(),
            "optimiser": optimiser.state_dict(),
            "history": [asdict(epoch) for epoch in history],
            "best_weights": best_weights,
        }
        checkpoints.write(checkpoint, key, state)

    model.load_state_dict(best_weights)
    model.zero_grad()
    model.eval()
    return Fit(history, _best(history))


def _train_epoch(
    model: Tagger,
    optimiser: torch.optim.Optimizer,
    train: Labelled,
    recipe: Recipe,
    number: int,
    advance: Callable[[int], None],
) -> float:
    """Go once through the clips in a new order, and return their mean loss."""
    model.train()
    order = np.random.default_rng([recipe.seed, number]).permutation(len(train.targets))
    batches = _split(order, recipe.batch_size)
    clips = stream(train.clips, order.tolist(), ahead=passes.GROUP_CLIPS)
    total = 0.0
    for step, batch in enumerate(batches):
        optimiser.zero_grad()
        for group in _split(batch, passes.GROUP_CLIPS):
            logits = passes.clip_logits(model, list(islice(clips, len(group))))
            loss = _loss(logits, train.targets[group], number)
            torch.autograd.backward(loss * len(group) / len(batch))
            total += loss.item() * len(group)
            advance(sum(train.clips.lengths[index] for index in group.tolist()))
        progress = (number - 1 + (step + 0.5) / len(batches)) / recipe.epochs
        optimiser.param_groups[0]["lr"] = recipe.learning_rate * _schedule(progress)
        optimiser.step()
    passes.settle_statistics(model, _groups(train.clips, order[:SETTLING_CLIPS]))
    return total / len(order)


def _validate(
    model: Tagger, val: Labelled, recipe: Recipe, number: int, quality: Quality
) -> tuple[float, float]:
    """The loss and the quality, from the very scores that `score_clips` would give."""
    logits = torch.stack([model.pool(z) for z in segment_logits(model, val.clips, recipe.device)])
    loss = _loss(logits, val.targets, number).item()
    return loss, float(quality(val.targets, logits.sigmoid().numpy()))


def _loss(logits: Tensor, targets: NDArray[np.bool_], number: int) -> Tensor:
    loss = F.binary_cross_entropy_with_logits(logits, torch.tensor(targets).to(logits))
    if not loss.isfinite():
        raise Diverged(
            f"Training diverged in epoch {number}: the loss is {loss.item()}. "
            "Lower the learning rate, or look for features that are not finite."
        )
    return loss


def _schedule(progress: float) -> float:
    """The share of the peak learning rate, as `progress` goes from 0 to 1."""
    if progress < WARM_UP_SHARE:
        return progress / WARM_UP_SHARE
    return (1 + math.cos(math.pi * (progress - WARM_UP_SHARE) / (1 - WARM_UP_SHARE))) / 2


def _best(history: list[Epoch]) -> int:
    """The epoch with the highest MAP, then the lowest loss. An undefined MAP ranks last."""
    return max(history, key=lambda e: (np.nan_to_num(e.val_map, nan=-np.inf), -e.val_loss)).epoch


def _split(indices: Indices, at_most: int) -> list[Indices]:
    """Split evenly, so that no remainder is left to make a batch of one."""
    return np.array_split(indices, math.ceil(len(indices) / at_most))


def _groups(clips: Clips, indices: Indices) -> Iterator[list[LogMel]]:
    for group in _split(indices, passes.GROUP_CLIPS):
        yield [clips.read(index) for index in group.tolist()]


@torch.no_grad()
def _start_at_prior(model: Tagger, targets: NDArray[np.bool_]) -> None:
    """Predict each label's frequency from the start, rather than spend steps learning it."""
    prior = (targets.sum(axis=0) + 0.5) / (len(targets) + 1)
    model.output.bias.copy_(torch.from_numpy(prior).logit().float())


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
