"""Learning from segments that each take their clip's label: cross-entropy, and SGD."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from . import augment, devices
from .clips import Labelled, stream
from .method import Indices, MeanLoss, Method, Recipe, split
from .piczak import DELTA_REACH, Piczak
from .tagger import Tagger

MOMENTUM, L2 = 0.9, 0.001
STEEPEST = 5.0
"""The longest gradient. Sound that jumps from silence to full scale would send SGD off course."""

FEWEST_SEGMENTS = 7
"""What a clip of 4 s has. A bark or a shot is drawn as often, or its label would be rare."""

POOL_FRAMES = 2_000_000
"""Segments are shuffled among as many clips as make up this: 13 hours, in 240 MB."""

_WIDTH = Piczak.segment_frames + 2 * DELTA_REACH


class BySegment(Method):
    def __init__(self, model: Tagger, train: Labelled, recipe: Recipe) -> None:
        assert isinstance(model, Piczak)
        self.model, self.train, self.recipe = model, train, recipe
        self.optimiser = torch.optim.SGD(
            model.parameters(), momentum=MOMENTUM, nesterov=True, weight_decay=L2, fused=True
        )
        self._segments = np.array([model.count_segments(n) for n in train.clips.lengths])
        if not recipe.as_published:
            self._segments = self._segments.clip(min=FEWEST_SEGMENTS)

    def epoch(self, number: int, advance: Callable[[int], None]) -> float:
        model, frames = self.model.train(), sum(self.train.clips.lengths)
        rng = np.random.default_rng([self.recipe.seed, number])
        dropout = torch.Generator(model.device).manual_seed(int(rng.integers(2**63)))
        mean, done, segments = MeanLoss(number), 0, int(self._segments.sum())
        for windows, owners in self._batches(rng):
            with devices.training_precision(model.device):
                logits = model.classify(windows, dropout)
            shares = devices.upload(_shares(self.train.targets[owners]).numpy(), model.device)
            loss = F.cross_entropy(logits, shares)
            mean.add(loss, len(owners))
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(model.parameters(), STEEPEST)
            self.step(number - 1 + (done + len(owners) / 2) / segments)
            advance(frames * (done + len(owners)) // segments - frames * done // segments)
            done += len(owners)
        return mean.read()

    def loss(self, logits: Tensor, targets: NDArray[np.bool_]) -> Tensor:
        return F.cross_entropy(F.logsigmoid(logits), _shares(targets))

    def _batches(self, rng: np.random.Generator) -> Iterator[tuple[Tensor, Indices]]:
        """(segments, frames, bands) windows, and the clips that they are from."""
        model, clips, plain = self.model, self.train.clips, self.recipe.as_published
        order = rng.permutation(len(clips.lengths))
        read = stream(clips, order.tolist(), ahead=8)
        for pool in np.array_split(order, min(len(order), 1 + sum(clips.lengths) // POOL_FRAMES)):
            logmels = [model.padded(torch.tensor(clip)) for clip in islice(read, len(pool))]
            joined, lengths = torch.cat(logmels), np.array(list(map(len, logmels)))
            firsts = np.cumsum(lengths) - lengths
            owners, places = self._in_turn(pool) if plain else self._at_random(pool, lengths, rng)
            for batch in split(rng.permutation(len(owners)), self.recipe.batch_size):
                windows = joined[firsts[owners[batch], None] + places[batch]]
                windows = devices.upload(windows.numpy(), model.device).float()
                yield windows if plain else augment.recoloured(windows, rng), pool[owners[batch]]

    def _in_turn(self, pool: Indices) -> tuple[Indices, Indices]:
        """Each segment's place in the pool of clips, and its frames within that clip."""
        counts = self._segments[pool]
        starts = Piczak.segment_hop * np.concatenate([np.arange(count) for count in counts])
        return np.repeat(np.arange(len(pool)), counts), starts[:, None] + np.arange(_WIDTH)

    def _at_random(
        self, pool: Indices, lengths: Indices, rng: np.random.Generator
    ) -> tuple[Indices, Indices]:
        chances = _chances(self.train, self._segments)[pool]
        owners = rng.choice(len(pool), self._segments[pool].sum(), p=chances / chances.sum())
        return owners, augment.places(lengths[owners], _WIDTH, rng)


def _chances(train: Labelled, segments: Indices) -> NDArray[np.float64]:
    """How often to draw each clip, so that every label is as common as another.

    Sixty cuts of one recording teach less than sixty recordings, so each counts for less.
    """
    _, group = np.unique(train.groups or np.arange(len(segments)), return_inverse=True)
    chances = segments / np.bincount(group, segments)[group] ** 0.7
    shares = _shares(train.targets).numpy()
    return np.asarray(chances / (shares @ (chances @ shares)))


def _shares(targets: NDArray[np.bool_]) -> Tensor:
    """A softmax has one answer, so a clip's labels share it. Background favours none."""
    answers = targets | ~targets.any(axis=1, keepdims=True)
    return torch.from_numpy(answers / answers.sum(axis=1, keepdims=True)).float()
