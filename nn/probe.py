"""A linear head on a frozen encoder's embeddings, which come two to a second."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .by_clip import ByClip
from .clips import Labelled
from .method import Recipe
from .tagger import Tagger

MEASURED_CLIPS = 1000
MEASURED_FRAMES = 20
LEAST_SPREAD = 1e-3
OFFSET_GAIN = 100
"""Adam moves every parameter at one pace, so a plain bias could not keep up with the weights."""


class Probe(Tagger):
    """Each segment's mean embedding, standardised, through one linear layer."""

    segment_frames = 3
    segment_hop = 1
    context_hops = 0

    centre: Tensor
    spread: Tensor

    def __init__(self, n_labels: int, pooling: str, width: int) -> None:
        super().__init__(n_labels, pooling)
        self.register_buffer("centre", torch.empty(width))
        self.register_buffer("spread", torch.empty(width))
        self.output = nn.Linear(width, n_labels)
        self.offset = nn.Parameter(torch.empty(n_labels))

    def forward(self, logmels: Sequence[Tensor]) -> Sequence[Tensor]:
        segments = [
            clip.float().unfold(0, min(len(clip), self.segment_frames), self.segment_hop).mean(2)
            for clip in logmels
        ]
        with torch.autocast(self.device.type, enabled=False):
            standard = (torch.cat(segments) - self.centre) / self.spread
            # All of one length, or the oddest segments, such as digital silence, would shout.
            inputs = F.normalize(standard) * len(self.centre) ** 0.5
            logits: Tensor = self.output(inputs) + OFFSET_GAIN * self.offset
        return logits.split_with_sizes([len(clip) for clip in segments])

    def initialise(self, generator: torch.Generator) -> None:
        """One layer has no symmetry to break, and random weights would only be noise to unlearn."""
        for tensor in (self.centre, *self.parameters()):
            nn.init.zeros_(tensor)
        nn.init.ones_(self.spread)


class ByEmbedding(ByClip):
    """First measures the embeddings, whose dimensions differ in scale a hundredfold."""

    def __init__(self, model: Tagger, train: Labelled, recipe: Recipe) -> None:
        super().__init__(model, train, recipe)
        rng = np.random.default_rng(recipe.seed)
        clips = map(train.clips.read, rng.permutation(len(train.targets))[:MEASURED_CLIPS].tolist())
        frames = np.concatenate([c[rng.permutation(len(c))[:MEASURED_FRAMES]] for c in clips])
        spread, centre = torch.std_mean(torch.from_numpy(frames).float(), dim=0, correction=0)
        model.get_buffer("centre").copy_(centre)
        model.get_buffer("spread").copy_(spread.clamp(min=LEAST_SPREAD))
