"""What a way of training offers the loop in `training`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Indices = NDArray[np.int64]

WARM_UP_SHARE = 0.1
_UNREAD_LOSSES = 50


@dataclass(frozen=True)
class Recipe:
    epochs: int
    batch_size: int
    """Clips per step, or segments where the method learns from those."""
    learning_rate: float
    """The peak: the rate climbs to it, then falls along a cosine to zero."""
    seed: int
    device: str = "auto"
    as_published: bool = False
    """Hold the rate constant, and leave the audio as it is."""


class Diverged(Exception):
    """The loss is no longer a finite number."""


class Method(ABC):
    """A model's lessons. An epoch's randomness comes from the seed and its number alone."""

    recipe: Recipe
    optimiser: torch.optim.Optimizer

    @abstractmethod
    def epoch(self, number: int, advance: Callable[[int], None]) -> float:
        """Go once through the clips, and return the mean loss. `advance` counts frames."""

    @abstractmethod
    def loss(self, logits: Tensor, targets: NDArray[np.bool_]) -> Tensor:
        """Of whole clips, given as pooled (clips, labels) logits."""

    def step(self, epochs_done: float) -> None:
        share = 1 if self.recipe.as_published else _schedule(epochs_done / self.recipe.epochs)
        self.optimiser.param_groups[0]["lr"] = self.recipe.learning_rate * share
        self.optimiser.step()
        self.optimiser.zero_grad()


class MeanLoss:
    """An epoch's losses. They are read only now and then, since reading one waits for the card."""

    def __init__(self, number: int) -> None:
        self._number, self._total, self._count = number, 0.0, 0
        self._unread: list[tuple[Tensor, int]] = []

    def add(self, loss: Tensor, count: int) -> None:
        self._unread.append((loss.detach(), count))
        if loss.is_cpu or len(self._unread) == _UNREAD_LOSSES:
            self.read()

    def read(self) -> float:
        for loss, count in self._unread:
            self._total += finite(loss, self._number) * count
            self._count += count
        self._unread.clear()
        return self._total / self._count


def finite(loss: Tensor, number: int) -> float:
    if not math.isfinite(value := loss.item()):
        raise Diverged(
            f"Training diverged in epoch {number}: the loss is {value}. "
            "Lower the learning rate, or look for features that are not finite."
        )
    return value


def split(indices: Indices, at_most: int) -> list[Indices]:
    """Split evenly, so that no remainder is left to make a batch of one."""
    return np.array_split(indices, math.ceil(len(indices) / at_most))


def _schedule(progress: float) -> float:
    """The share of the peak learning rate, as `progress` goes from 0 to 1."""
    if progress < WARM_UP_SHARE:
        return progress / WARM_UP_SHARE
    return (1 + math.cos(math.pi * (progress - WARM_UP_SHARE) / (1 - WARM_UP_SHARE))) / 2
