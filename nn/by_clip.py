"""Learning from weak labels: binary cross-entropy on each clip's pooled probabilities, and Adam."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from . import devices, passes
from .clips import Labelled, LogMel, stream
from .method import Indices, MeanLoss, Method, Recipe, split
from .tagger import Tagger

SETTLING_CLIPS = 64


class ByClip(Method):
    """A step takes so many clips whatever their length, so long ones get as many steps as short."""

    def __init__(self, model: Tagger, train: Labelled, recipe: Recipe) -> None:
        self.model, self.train, self.recipe = model, train, recipe
        self.optimiser = torch.optim.Adam(model.parameters(), fused=True)
        # Predict each label's frequency from the start, rather than spend steps learning it.
        prior = (train.targets.sum(axis=0) + 0.5) / (len(train.targets) + 1)
        model.output.bias.data.copy_(torch.from_numpy(prior).logit().float())

    def epoch(self, number: int, advance: Callable[[int], None]) -> float:
        model, train = self.model.train(), self.train
        order = np.random.default_rng([self.recipe.seed, number]).permutation(len(train.targets))
        batches = split(order, self.recipe.batch_size)
        at_once, mean = passes.group_clips(model), MeanLoss(number)
        clips = stream(train.clips, order.tolist(), ahead=at_once)
        for step, batch in enumerate(batches):
            for group in split(batch, at_once):
                segments = passes.segment_logits(model, list(islice(clips, len(group))))
                targets = train.targets[group]
                loss = self.loss(self._each_pooled(segments, targets), targets)
                mean.add(loss, len(group))
                torch.autograd.backward(loss * len(group) / len(batch))
                advance(sum(train.clips.lengths[index] for index in group.tolist()))
            self.step(number - 1 + (step + 0.5) / len(batches))
        passes.settle_statistics(model, self._groups(order[:SETTLING_CLIPS]))
        return mean.read()

    def pooled(self, segments: Tensor, targets: NDArray[np.bool_]) -> Tensor:
        """The (labels,) logits that one clip is held to."""
        return self.model.pool(segments)

    def loss(self, logits: Tensor, targets: NDArray[np.bool_]) -> Tensor:
        truth = devices.upload(targets.astype(np.float32), logits.device)
        return F.binary_cross_entropy_with_logits(logits, truth.to(logits))

    def _each_pooled(self, segments: list[Tensor], targets: NDArray[np.bool_]) -> Tensor:
        """A card's large group is pooled at one go where it can be, which saves many launches."""
        if len(segments) > passes.GROUP_CLIPS and len({clip.shape for clip in segments}) == 1:
            return self.pooled(torch.stack(segments, 1), targets)
        return torch.stack([*map(self.pooled, segments, targets)])

    def _groups(self, indices: Indices) -> Iterator[list[LogMel]]:
        for group in split(indices, passes.GROUP_CLIPS):
            yield [self.train.clips.read(index) for index in group.tolist()]
