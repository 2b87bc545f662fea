"""A small network on a frozen encoder's embeddings, of which there are two per second."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .models import Tagger
from .probe_weights import HISTORY, LASTING_LOGIT, RELEASE, USUAL_LOGIT, migrate
from .segment_labels import COMPONENTS, Projection

SMOOTHING = (0.25, 0.5, 0.25)
"""The weights of a segment's logits and of its neighbours' in time."""


class Probe(Tagger):
    """Each segment's projected embedding, through one hidden layer, then filtered over time."""

    segment_frames = 2
    segment_hop = 1
    context_hops = HISTORY + 1
    eval_chunk_segments = 960

    centre: Tensor  # These two are a `Projection`.
    axes: Tensor
    smoothing: Tensor  # (3,)
    adaptation: Tensor  # (): the weight of `background_offset`.

    def __init__(self, n_labels: int, pooling: str, width: int) -> None:
        super().__init__(n_labels, pooling)
        self.register_buffer("centre", torch.empty(width))
        self.register_buffer("axes", torch.empty(width, COMPONENTS))
        self.register_buffer("smoothing", torch.empty(len(SMOOTHING)))
        self.register_buffer("adaptation", torch.empty(()))
        self.hidden = nn.Linear(COMPONENTS, 1)
        self.output = nn.Linear(1, n_labels)

    def forward(self, logmels: Sequence[Tensor]) -> Sequence[Tensor]:
        with torch.autocast(self.device.type, enabled=False):
            segments = list(map(Projection(self.centre, self.axes).segments, logmels))
            logits = head_logits(self.hidden, self.output, torch.cat(segments))
            by_clip = logits.split_with_sizes([len(clip) for clip in segments])
            return [filter_logits(clip, self.smoothing, self.adaptation) for clip in by_clip]

    def initialise(self, generator: torch.Generator) -> None:
        """Every score is then 0.5. `probe_training.CrossFit` gives the real weights."""
        for tensor in self.state_dict().values():
            nn.init.zeros_(tensor)

    def load_weights(self, weights: dict[str, Tensor]) -> None:
        """The sizes of the projection and of the hidden layer follow the weights."""
        arrays = migrate({name: tensor.numpy() for name, tensor in weights.items()})
        weights = {name: torch.from_numpy(array) for name, array in arrays.items()}
        n_hidden, n_components = weights["hidden.weight"].shape
        self.axes = torch.empty(len(self.centre), n_components)
        self.hidden = nn.Linear(n_components, n_hidden, device="meta")
        self.output = nn.Linear(n_hidden, self.n_labels, device="meta")
        self.load_state_dict(weights, assign=True)


def head_logits(hidden: nn.Linear, output: nn.Linear, segments: Tensor) -> Tensor:
    """(..., components) of unit length to (..., labels) logits."""
    logits: Tensor = output(hidden(segments * segments.shape[-1] ** 0.5).relu())
    return logits


def filter_logits(logits: Tensor, smoothing: Tensor, adaptation: Tensor | float = 1.0) -> Tensor:
    """One clip's (segments, labels): a three-point moving average, less `background_offset`."""
    padded = torch.cat([logits[:1], logits, logits[-1:]])
    smoothed = smoothing[0] * padded[:-2] + smoothing[1] * logits + smoothing[2] * padded[2:]
    return smoothed - adaptation * background_offset(smoothed)


def background_offset(logits: Tensor) -> Tensor:
    """How far each label's running median lies above its usual level. It looks only at the past.

    A steady background that half resembles a label raises all of that label's logits, and its
    peaks would be false alarms. A sound that really lasts has a high median, and is left alone.
    """
    past = F.pad(logits, (0, 0, HISTORY - 1, 0), value=USUAL_LOGIT)
    median = past.unfold(0, HISTORY, 1).median(dim=2).values
    return torch.minimum(median - USUAL_LOGIT, RELEASE * (LASTING_LOGIT - median)).clamp(min=0)
