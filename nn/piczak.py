"""The CNN of Piczak, "Environmental Sound Classification with Convolutional Neural Networks"
(2015), as Badlani et al. run it over web video.

Segments overlap by nine tenths, so the first layer runs once along a whole clip, and each
segment then takes its share of the result.
"""

from collections.abc import Sequence
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from . import devices
from .clips import SILENCE_DB
from .tagger import Tagger

ABOUT = {
    "network": "piczak:Piczak",
    "method": "by_segment:BySegment",
    "log_mels": {"window": 1024, "hop": 512, "bands": 60, "rate": 22_050},
    "weight_bytes": 120e6,
    "fewest_labels": 2,
    "recipes": {
        "default": {"epochs": 20, "batch_size": 128, "learning_rate": 0.03},
        "paper": {"epochs": 150, "batch_size": 1000, "learning_rate": 0.01},
    },
}

BANDS, FILTERS, HIDDEN = 60, 80, 5000
FILTER_BANDS, FILTER_FRAMES = 57, 6
PLACES, STEPS = 4, 96
"""Where a filter fits in a segment: among its bands, and among its frames."""

DELTA_REACH = 4
"""Deltas are the slope of a line through nine frames, as in librosa."""

QUIETEST_DB = -80.0
CHANGE_DB, COLOUR_DB = 6.0, 20.0
"""One unit of input, for a band's change within a segment and for its mean. The means alone would
tell one recording from another, so they count for less, and the overall level not at all."""


class Piczak(Tagger):
    """Two convolutions and two dense layers, which give each segment one label of many."""

    segment_frames = 101
    segment_hop = 10
    context_hops = 1
    scoring_block = 128
    pass_frames = 12_288  # Its dense layers are quicker on a thousand segments than on a few.
    is_exclusive = True

    def __init__(self, n_labels: int, pooling: str) -> None:
        super().__init__(n_labels, pooling)
        self.first = nn.Conv2d(2, FILTERS, (FILTER_BANDS, FILTER_FRAMES))
        self.second = nn.Linear(FILTERS * 3, FILTERS)  # 1×3, over what is one band by now.
        self.hidden = nn.ModuleList([nn.Linear(FILTERS * 10, HIDDEN), nn.Linear(HIDDEN, HIDDEN)])
        self.output = nn.Linear(HIDDEN, n_labels)

    def forward(self, logmels: Sequence[Tensor]) -> Sequence[Tensor]:
        filters = self._filters()
        segments = [self._along(self.padded(logmel), filters) for logmel in logmels]
        x = torch.cat(segments)
        for layer in self.hidden:
            x = layer(x).relu_()
        raw = torch.cat([self.output(few.float()) for few in torch.split(x, self.scoring_block)])
        logits = _one_against_the_rest(raw)
        return logits.split_with_sizes([len(clip) for clip in segments])

    def classify(self, windows: Tensor, dropout: torch.Generator | None = None) -> Tensor:
        """Map (segments, frames, bands), each with its deltas' reach, to the softmax's input."""
        heard, constants = self._listen(windows, self._filters())
        x = torch.unflatten(heard + constants, 2, (PLACES, FILTERS)).amax(2)
        x = _pool_thirds(x).relu()
        x = _pool_thirds(self.second(x.unfold(1, 3, 1).flatten(2))).relu().flatten(1)
        for layer in self.hidden:
            x = _drop_half(layer(x).relu(), dropout)
        logits: Tensor = self.output(x)
        return logits.float()

    def for_scoring(self) -> Tagger:
        """On a processor with bfloat16, a copy with the middle layers' weights in it.

        The last layer stays in float32, so that scores do not tie.
        """
        is_halved = self.second.weight.dtype == torch.bfloat16
        if is_halved or not (self.device.type == "cpu" and devices.has_bfloat16(self.device)):
            return self.eval()
        middle = [*self.second.parameters(), *self.hidden.parameters()]
        halved = {id(each): nn.Parameter(each.detach().bfloat16()) for each in middle}
        return deepcopy(self.eval(), memo=halved)

    def padded(self, logmel: Tensor) -> Tensor:
        """A clip as whole segments and the deltas' reach. A short one is filled with silence."""
        frames = self.segment_frames + (self.count_segments(len(logmel)) - 1) * self.segment_hop
        silence = max(0, self.segment_frames - len(logmel))
        filled = F.pad(logmel, (0, 0, 0, silence), value=SILENCE_DB)
        places = torch.arange(-DELTA_REACH, frames + DELTA_REACH, device=logmel.device)
        return filled[places.clamp(0, len(filled) - 1)]

    def initialise(self, generator: torch.Generator) -> None:
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.xavier_uniform_(layer.weight, generator=generator)
                nn.init.zeros_(layer.get_parameter("bias"))

    def _filters(self) -> Tensor:
        """The first layer's, over all the bands, once for each of their places among them."""
        weight = self.first.weight.contiguous()
        return torch.cat([F.pad(weight, (0, 0, up, PLACES - 1 - up)) for up in range(PLACES)])

    def _listen(self, logmels: Tensor, filters: Tensor) -> tuple[Tensor, Tensor]:
        """The first layer on (clips, frames, bands): a term for each step, and for each segment.

        It is a matrix product, because convolution kernels are slow on two input channels.
        """
        dtype = self.second.weight.dtype
        levels, deltas = with_deltas(logmels.float().clamp(min=QUIETEST_DB))
        centre = levels.mean(1, keepdim=True)  # Any would do. This one spares bfloat16's digits.
        inputs = torch.cat([(levels - centre) / CHANGE_DB, deltas], 2).to(dtype)
        heard = F.linear(
            inputs.unfold(1, FILTER_FRAMES, 1).flatten(2), filters.flatten(1).to(dtype)
        )

        # A segment is scaled by its own means. That adds a constant to what each filter hears.
        means = levels.unfold(1, self.segment_frames, self.segment_hop).mean(3)
        offsets = (centre - means) / CHANGE_DB + (means - means.mean(2, keepdim=True)) / COLOUR_DB
        bias = self.first.get_parameter("bias").repeat(PLACES)
        return heard, F.linear(offsets, filters[:, 0].sum(2), bias).to(heard.dtype)

    def _along(self, logmel: Tensor, filters: Tensor) -> Tensor:
        """Both convolutions along a clip, whose segments share the first pooling in time too."""
        heard, constants = (each[0] for each in self._listen(logmel[None], filters))
        tops = heard[:-2].maximum(heard[1:-1]).maximum(heard[2:])
        thirds = tops.unfold(0, STEPS - 2, self.segment_hop).mT[:, ::3]
        x = torch.unflatten(thirds + constants[:, None], 2, (PLACES, FILTERS)).amax(2).relu_()
        # The weights are reordered to suit the steps, which are then copied in whole rows.
        weight = torch.unflatten(self.second.weight, 1, (FILTERS, 3)).mT.flatten(1)
        x = F.linear(x.unfold(1, 3, 1).mT.contiguous().flatten(2), weight, self.second.bias)
        return _pool_thirds(x).relu_().flatten(1)


def with_deltas(logmels: Tensor) -> tuple[Tensor, Tensor]:
    """(…, frames, bands) less the reach at each end, and its slopes in dB a frame."""
    nearby, reach = logmels.unfold(-2, 2 * DELTA_REACH + 1, 1), range(1, DELTA_REACH + 1)
    rises = [n * (nearby[..., DELTA_REACH + n] - nearby[..., DELTA_REACH - n]) for n in reach]
    return nearby[..., DELTA_REACH], torch.stack(rises).sum(0) / sum(2 * n * n for n in reach)


def _pool_thirds(x: Tensor) -> Tensor:
    return x.reshape(len(x), -1, 3, FILTERS).amax(2)


def _drop_half(x: Tensor, generator: torch.Generator | None) -> Tensor:
    """torch's own dropout draws on the global generator."""
    if generator is None:
        return x
    return x * 2 * (torch.rand(x.shape, generator=generator, device=x.device) < 0.5)


def _one_against_the_rest(logits: Tensor) -> Tensor:
    """The logits whose sigmoid is the softmax of these, exact even where one class is certain."""
    log_p = logits.log_softmax(1)
    is_top = F.one_hot(log_p.argmax(1), log_p.shape[1]).bool()
    all_but_top = log_p.masked_fill(is_top, -torch.inf).logsumexp(1, keepdim=True)
    return log_p - torch.where(is_top, all_but_top, (-log_p.exp()).log1p())
