"""What every model offers the training and scoring loops."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

POOLINGS = ("mean", "max")


class Tagger(nn.Module, ABC):
    """A network that scores a clip's segments, and pools them into the clip's score.

    Segment i covers frames [i * segment_hop, i * segment_hop + segment_frames).
    """

    segment_frames: ClassVar[int]
    segment_hop: ClassVar[int]
    context_hops: ClassVar[int]
    """How far a segment hears beyond each of its ends, rounded up to whole hops."""

    training_block: ClassVar[int] = 40
    """Segments of one clip in one pass of training. It bounds the activations that are alive."""

    scoring_block: ClassVar[int] = 48
    """The same in scoring."""

    pass_frames: ClassVar[int] = 3584
    """Frames that are scored at once. This bounds the activations, whatever the clips."""

    cuda_group: ClassVar[int] = 8
    """The most clips of one step that a CUDA card takes in one pass."""

    is_exclusive: ClassVar[bool] = False
    """Whether a segment has just one label, so that its probabilities sum to 1."""

    output: nn.Linear
    """The last layer, which gives one logit per label."""

    def __init__(self, n_labels: int, pooling: str) -> None:
        super().__init__()
        if pooling not in POOLINGS:
            raise ValueError(f'No pooling "{pooling}". Choose from: {", ".join(POOLINGS)}.')
        self.n_labels = n_labels
        self.pooling = pooling

    @abstractmethod
    def forward(self, logmels: Sequence[Tensor]) -> Sequence[Tensor]:
        """Map each (frames, bands) log-mel, of any length, to (segments, labels) float32 logits."""

    @classmethod
    def count_segments(cls, frames: int) -> int:
        """At least one. A tail of more than half a hop is padded and gets a segment of its own."""
        hops, tail = divmod(max(0, frames - cls.segment_frames), cls.segment_hop)
        return 1 + hops + (2 * tail > cls.segment_hop)

    @property
    def device(self) -> torch.device:
        return self.output.weight.device

    def for_scoring(self) -> "Tagger":
        """The model to score with, for as long as the weights and the device stay as they are."""
        return self.eval()

    def pool(self, logits: Tensor) -> Tensor:
        """Map (segments, labels) logits to the (labels,) logit of their pooled probability.

        The mean is taken in the log domain, as log Σp − log Σ(1 − p), so that a confident
        mistake keeps a finite loss and a useful gradient.
        """
        if self.pooling == "max":
            return logits.amax(0)
        return F.logsigmoid(logits).logsumexp(0) - F.logsigmoid(-logits).logsumexp(0)

    def initialise(self, generator: torch.Generator) -> None:
        """Give every parameter and buffer its first value, drawing only on `generator`."""
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.kaiming_uniform_(layer.weight, a=5**0.5, generator=generator)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)
            elif isinstance(layer, nn.BatchNorm2d):
                layer.reset_parameters()
