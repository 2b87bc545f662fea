"""A linear probe on a frozen encoder's embeddings, of which there are two per second."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from .clips import LabelledClips
from .models import Tagger
from .trainers import MILTrainer, TrainConfig

SAMPLE_CLIPS = 1000
SAMPLE_SEGMENTS_PER_CLIP = 20
MIN_STD = 1e-3
WHITENED_AXES = 64
OFFSET_GAIN = 100
"""Scales the bias. Adam gives all parameters the same step size, which is too slow for it."""


class Probe(Tagger):
    """Each segment's mean embedding, standardised and partly whitened, through a linear layer."""

    segment_frames = 2
    segment_hop = 1
    context_hops = 0
    train_chunk_segments = 300

    # Saved weights hold the buffers under these names.
    centre: Tensor  # (width,) mean.
    spread: Tensor  # (width,) standard deviation.
    damping: Tensor  # (width, axes) partial whitening: see `_partial_whitening`.

    def __init__(self, n_labels: int, pooling: str, width: int) -> None:
        super().__init__(n_labels, pooling)
        self.register_buffer("centre", torch.empty(width))
        self.register_buffer("spread", torch.empty(width))
        self.register_buffer("damping", torch.empty(width, WHITENED_AXES))
        self.output = nn.Linear(width, n_labels)
        self.offset = nn.Parameter(torch.empty(n_labels))

    def forward(self, logmels: Sequence[Tensor]) -> Sequence[Tensor]:
        segments = [_segment_means(clip) for clip in logmels]
        with torch.autocast(self.device.type, enabled=False):
            standard = (torch.cat(segments) - self.centre) / self.spread
            whitened = standard - standard @ self.damping @ self.damping.T
            # L2-normalise, so that outliers such as digital silence do not dominate.
            inputs = F.normalize(whitened) * len(self.centre) ** 0.5
            logits: Tensor = self.output(inputs) + OFFSET_GAIN * self.offset
        return logits.split_with_sizes([len(clip) for clip in segments])

    def initialise(self, generator: torch.Generator) -> None:
        """One layer has no symmetry to break, and random weights would only be noise to unlearn."""
        for tensor in (self.centre, self.damping, *self.parameters()):
            nn.init.zeros_(tensor)
        nn.init.ones_(self.spread)


class ProbeTrainer(MILTrainer):
    """Fits the probe's normalisation first: the dimensions differ in scale a hundredfold."""

    def __init__(self, model: Tagger, train: LabelledClips, config: TrainConfig) -> None:
        super().__init__(model, train, config)
        rng = np.random.default_rng(config.seed)
        indices = rng.permutation(len(train.targets))[:SAMPLE_CLIPS].tolist()
        clips = (_segment_means(torch.tensor(train.clips.read(index))) for index in indices)
        sample = torch.cat(
            [clip[rng.permutation(len(clip))[:SAMPLE_SEGMENTS_PER_CLIP]] for clip in clips]
        )
        std, mean = torch.std_mean(sample, dim=0, correction=0)
        model.get_buffer("centre").copy_(mean)
        model.get_buffer("spread").copy_(std.clamp_(min=MIN_STD))
        whitening = _partial_whitening(sample.sub_(mean).div_(std), rng)
        model.get_buffer("damping")[:, : whitening.shape[1]] = whitening

    def pool(self, segments: Tensor, targets: NDArray[np.bool_]) -> Tensor:
        """Max-pool the negative labels, to penalise false alarms."""
        is_positive = torch.tensor(targets, device=segments.device)
        return torch.where(is_positive, self.model.pool(segments), segments.amax(0))


def _segment_means(clip: Tensor) -> Tensor:
    return clip.float().unfold(0, min(len(clip), Probe.segment_frames), Probe.segment_hop).mean(2)


def _partial_whitening(sample: Tensor, rng: np.random.Generator) -> Tensor:
    """D such that x − x D Dᵀ shrinks the top principal components, which would dominate.

    Each singular value is scaled to the geometric mean of itself and the smallest of them.
    """
    count = min(WHITENED_AXES, 1 + min(sample.shape) // 4)
    axes = torch.from_numpy(rng.standard_normal((sample.shape[1], count + 10), np.float32))
    for _ in range(3):  # Subspace iteration. torch.svd_lowrank uses the global generator.
        axes = torch.linalg.qr(sample.T @ (sample @ axes)).Q
    _, singular, rotation = torch.linalg.svd(sample @ axes, full_matrices=False)
    singular = singular[:count].clamp(min=MIN_STD * (1 + singular[0]))
    whitening: Tensor = axes @ rotation[:count].T * (1 - (singular[-1] / singular).sqrt()).sqrt()
    return whitening
