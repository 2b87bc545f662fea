"""A small network on a frozen encoder's embeddings, of which there are two per second."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .models import Tagger
from .segment_labels import COMPONENTS, Projection

SMOOTHING = (0.25, 0.5, 0.25)
"""The weights of a segment's logits and of its neighbours' in time."""


class Probe(Tagger):
    """Each segment's projected embedding, through one hidden layer, smoothed over time."""

    segment_frames = 2
    segment_hop = 1
    context_hops = 1

    centre: Tensor  # These two are a `Projection`.
    axes: Tensor
    smoothing: Tensor  # (3,)

    def __init__(self, n_labels: int, pooling: str, width: int) -> None:
        super().__init__(n_labels, pooling)
        self.register_buffer("centre", torch.empty(width))
        self.register_buffer("axes", torch.empty(width, COMPONENTS))
        self.register_buffer("smoothing", torch.empty(len(SMOOTHING)))
        self.hidden = nn.Linear(COMPONENTS, 1)
        self.output = nn.Linear(1, n_labels)

    def forward(self, logmels: Sequence[Tensor]) -> Sequence[Tensor]:
        with torch.autocast(self.device.type, enabled=False):
            segments = list(map(Projection(self.centre, self.axes).segments, logmels))
            logits = head_logits(self.hidden, self.output, torch.cat(segments))
            by_clip = logits.split_with_sizes([len(clip) for clip in segments])
            return [smooth(clip, self.smoothing) for clip in by_clip]

    def initialise(self, generator: torch.Generator) -> None:
        """Every score is then 0.5. `probe_training.fit_probe` gives the real weights."""
        for tensor in self.state_dict().values():
            nn.init.zeros_(tensor)

    def load_weights(self, weights: dict[str, Tensor]) -> None:
        """The sizes of the projection and of the hidden layer follow the weights."""
        if "damping" in weights:
            weights = _from_linear_probe(weights)
        n_hidden, n_components = weights["hidden.weight"].shape
        self.axes = torch.empty(len(self.centre), n_components)
        self.hidden = nn.Linear(n_components, n_hidden, device="meta")
        self.output = nn.Linear(n_hidden, self.n_labels, device="meta")
        self.load_state_dict(weights, assign=True)


def head_logits(hidden: nn.Linear, output: nn.Linear, segments: Tensor) -> Tensor:
    """(..., components) of unit length to (..., labels) logits."""
    logits: Tensor = output(hidden(segments * segments.shape[-1] ** 0.5).relu())
    return logits


def smooth(logits: Tensor, weights: Tensor) -> Tensor:
    """A three-point moving average of one clip's (segments, labels). Its ends are repeated."""
    padded = torch.cat([logits[:1], logits, logits[-1:]])
    return weights[0] * padded[:-2] + weights[1] * logits + weights[2] * padded[2:]


def _from_linear_probe(old: dict[str, Tensor]) -> dict[str, Tensor]:
    """Migrate format 1's weights, which were one linear layer, to ones that give the same logits.

    Its whitening becomes a square projection, and x = relu(x) − relu(−x) its hidden layer.
    """
    damping, weight = old["damping"], old["output.weight"]
    axes = (damping @ -damping.T).add_(torch.eye(len(damping))).div_(old["spread"][:, None])
    identity = torch.eye(len(weight))
    return {
        "centre": old["centre"],
        "axes": axes,
        "smoothing": torch.tensor([0.0, 1.0, 0.0]),
        "hidden.weight": torch.cat([weight, -weight]),
        "hidden.bias": torch.zeros(2 * len(weight)),
        "output.weight": torch.cat([identity, -identity], dim=1),
        "output.bias": old["output.bias"] + 100 * old["offset"],  # The offset was stored ÷ 100.
    }
