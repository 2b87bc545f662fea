"""A linear head on a frozen encoder's embeddings, which come two to a second."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from .by_clip import ByClip
from .clips import Labelled
from .method import Recipe
from .tagger import Tagger

ABOUT = {
    "network": "probe:Probe",
    "method": "probe:ByEmbedding",
    "weight_bytes": 40e6,
    "recipes": {"default": {"epochs": 20, "batch_size": 16, "learning_rate": 3e-4}},
}

MEASURED_CLIPS = 1000
MEASURED_SEGMENTS = 20
LEAST_SPREAD = 1e-3
DAMPED_AXES = 64
OFFSET_GAIN = 100
"""Adam moves every parameter at one pace, so a plain bias could not keep up with the weights."""


class Probe(Tagger):
    """Each segment's mean embedding, standardised, through one linear layer."""

    segment_frames = 2
    segment_hop = 1
    context_hops = 0
    training_block = 300

    centre: Tensor
    spread: Tensor
    damping: Tensor

    def __init__(self, n_labels: int, pooling: str, width: int) -> None:
        super().__init__(n_labels, pooling)
        self.register_buffer("centre", torch.empty(width))
        self.register_buffer("spread", torch.empty(width))
        self.register_buffer("damping", torch.empty(width, DAMPED_AXES))
        self.output = nn.Linear(width, n_labels)
        self.offset = nn.Parameter(torch.empty(n_labels))

    def forward(self, logmels: Sequence[Tensor]) -> Sequence[Tensor]:
        segments = [_segments(clip) for clip in logmels]
        with torch.autocast(self.device.type, enabled=False):
            standard = (torch.cat(segments) - self.centre) / self.spread
            damped = standard - standard @ self.damping @ self.damping.T
            # All of one length, or the oddest segments, such as digital silence, would shout.
            inputs = F.normalize(damped) * len(self.centre) ** 0.5
            logits: Tensor = self.output(inputs) + OFFSET_GAIN * self.offset
        return logits.split_with_sizes([len(clip) for clip in segments])

    def initialise(self, generator: torch.Generator) -> None:
        """One layer has no symmetry to break, and random weights would only be noise to unlearn."""
        for tensor in (self.centre, self.damping, *self.parameters()):
            nn.init.zeros_(tensor)
        nn.init.ones_(self.spread)


class ByEmbedding(ByClip):
    """First measures the embeddings, whose dimensions differ in scale a hundredfold."""

    def __init__(self, model: Tagger, train: Labelled, recipe: Recipe) -> None:
        super().__init__(model, train, recipe)
        rng = np.random.default_rng(recipe.seed)
        measured = rng.permutation(len(train.targets))[:MEASURED_CLIPS].tolist()
        clips = (_segments(torch.tensor(train.clips.read(index))) for index in measured)
        sample = torch.cat([clip[rng.permutation(len(clip))[:MEASURED_SEGMENTS]] for clip in clips])
        spread, centre = torch.std_mean(sample, dim=0, correction=0)
        model.get_buffer("centre").copy_(centre)
        model.get_buffer("spread").copy_(spread.clamp_(min=LEAST_SPREAD))
        damping = _damping(sample.sub_(centre).div_(spread), rng)
        model.get_buffer("damping")[:, : damping.shape[1]] = damping

    def pooled(self, segments: Tensor, targets: NDArray[np.bool_]) -> Tensor:
        """A label that a clip lacks answers for its best segment, which would be a false alarm."""
        has = torch.tensor(targets, device=segments.device)
        return torch.where(has, self.model.pool(segments), segments.amax(0))


def _segments(clip: Tensor) -> Tensor:
    return clip.float().unfold(0, min(len(clip), Probe.segment_frames), Probe.segment_hop).mean(2)


def _damping(sample: Tensor, rng: np.random.Generator) -> Tensor:
    """D such that x − x D Dᵀ shrinks the widest axes, which would otherwise drown out the rest.

    Each comes halfway, in ratio, to the narrowest of them.
    """
    count = min(DAMPED_AXES, 1 + min(sample.shape) // 4)
    axes = torch.from_numpy(rng.standard_normal((sample.shape[1], count + 10), np.float32))
    for _ in range(3):  # Subspace iteration. torch's own draws on the global generator.
        axes = torch.linalg.qr(sample.T @ (sample @ axes)).Q
    _, widths, turn = torch.linalg.svd(sample @ axes, full_matrices=False)
    widths = widths[:count].clamp(min=LEAST_SPREAD * (1 + widths[0]))
    damping: Tensor = axes @ turn[:count].T * (1 - (widths[-1] / widths).sqrt()).sqrt()
    return damping
