"""The CNN of Piczak, "Environmental Sound Classification with Convolutional Neural Networks"
(2015), as Badlani et al. run it over web video.

Segments overlap by nine tenths, so the first layer runs once along a whole clip, and each
segment then takes its slice of the result.
"""

from collections.abc import Sequence
from copy import deepcopy
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from . import devices
from .clips import SILENCE_DB
from .models import Tagger

BANDS, FILTERS, HIDDEN = 60, 80, 5000
FILTER_BANDS, FILTER_FRAMES = 57, 6
FREQ_STEPS, TIME_STEPS = 4, 96
"""The first layer's output size on one segment, in frequency and in time."""

DELTA_RADIUS = 4
"""Deltas are the slope of a line through nine frames, as in librosa."""

MIN_DB = -80.0
DEVIATION_SCALE_DB, MEAN_SCALE_DB = 6.0, 20.0
"""Input scaling: the dB per unit for a band's deviation from its mean over the segment, and for
that mean. The mean spectrum identifies the recording more than the sound, so it is scaled down,
and the overall level is removed."""


class Piczak(Tagger):
    """Two convolutions and two dense layers, with a softmax over each segment's labels."""

    segment_frames = 101
    segment_hop = 10
    context_hops = 1
    eval_chunk_segments = 512
    eval_batch_frames = 12_288  # Its dense layers are quicker on a thousand segments than on a few.
    is_exclusive = True

    def __init__(self, n_labels: int, pooling: str) -> None:
        super().__init__(n_labels, pooling)
        self.first = nn.Conv2d(2, FILTERS, (FILTER_BANDS, FILTER_FRAMES))
        self.second = nn.Linear(FILTERS * 3, FILTERS)  # 1×3, over what is one band by now.
        self.hidden = nn.ModuleList([nn.Linear(FILTERS * 10, HIDDEN), nn.Linear(HIDDEN, HIDDEN)])
        self.output = nn.Linear(HIDDEN, n_labels)

    def forward(self, logmels: Sequence[Tensor]) -> Sequence[Tensor]:
        filters = self._filters()
        segments = [self._convolve_clip(self.padded(logmel), filters) for logmel in logmels]
        x = torch.cat(segments)
        for layer in self.hidden:
            x = layer(x).relu_()
        # In batches, so that the float32 copy stays in the processor's cache.
        raw = torch.cat([self.output(batch.float()) for batch in torch.split(x, 128)])
        logits = _one_vs_rest_logits(raw)
        return logits.split_with_sizes([len(clip) for clip in segments])

    def classify(self, windows: Tensor, dropout: torch.Generator | None = None) -> Tensor:
        """Map (segments, frames, bands), with `DELTA_RADIUS` frames at each end, to logits."""
        per_step, per_segment = self._first_layer(windows, self._filters())
        x = torch.unflatten(per_step + per_segment, 2, (FREQ_STEPS, FILTERS)).amax(2)
        x = _max_pool3(x).relu()
        x = _max_pool3(self.second(x.unfold(1, 3, 1).flatten(2))).relu().flatten(1)
        for layer in self.hidden:
            x = _dropout(layer(x).relu(), dropout)
        logits: Tensor = self.output(x)
        return logits.float()

    def for_inference(self) -> Tagger:
        """On a CPU with bfloat16, a copy whose middle layers have bfloat16 weights.

        The last layer stays in float32, so that scores do not tie.
        """
        is_bfloat16 = self.second.weight.dtype == torch.bfloat16
        if is_bfloat16 or not (self.device.type == "cpu" and devices.has_bfloat16(self.device)):
            return self.eval()
        replaced: dict[int, nn.Module] = {
            id(self.second): deepcopy(self.second).bfloat16(),
            **{id(layer): _PackedLinear(layer, torch.bfloat16) for layer in self.hidden},
            id(self.output): _PackedLinear(self.output, torch.float32),
        }
        return deepcopy(self, memo=replaced).eval()

    def padded(self, logmel: Tensor) -> Tensor:
        """Pad to whole segments, plus `DELTA_RADIUS` at each end. A short clip gets silence."""
        frames = self.segment_frames + (self.count_segments(len(logmel)) - 1) * self.segment_hop
        silence = max(0, self.segment_frames - len(logmel))
        filled = F.pad(logmel, (0, 0, 0, silence), value=SILENCE_DB)
        indices = torch.arange(-DELTA_RADIUS, frames + DELTA_RADIUS, device=logmel.device)
        return filled[indices.clamp(0, len(filled) - 1)]

    def initialise(self, generator: torch.Generator) -> None:
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.xavier_uniform_(layer.weight, generator=generator)
                nn.init.zeros_(layer.get_parameter("bias"))

    def _filters(self) -> Tensor:
        """The first layer's filters, zero-padded to all bands, once for each frequency offset."""
        weight = self.first.weight.contiguous()
        return torch.cat(
            [F.pad(weight, (0, 0, up, FREQ_STEPS - 1 - up)) for up in range(FREQ_STEPS)]
        )

    def _first_layer(self, logmels: Tensor, filters: Tensor) -> tuple[Tensor, Tensor]:
        """The first layer on (clips, frames, bands): a term per time step, and one per segment.

        It is a matrix product, because convolution kernels are slow on two input channels.
        """
        dtype = self.second.weight.dtype
        levels, deltas = with_deltas(logmels.float().clamp(min=MIN_DB))
        centre = levels.mean(1, keepdim=True)  # Centring preserves precision in bfloat16.
        inputs = torch.cat([(levels - centre) / DEVIATION_SCALE_DB, deltas], 2).to(dtype)
        per_step = _convolve_in_time(inputs, filters.flatten(1, 2).to(dtype))

        # A segment is normalised by its own means, which adds a constant to each filter's output.
        means = levels.unfold(1, self.segment_frames, self.segment_hop).mean(3)
        offsets = (centre - means) / DEVIATION_SCALE_DB + (
            means - means.mean(2, keepdim=True)
        ) / MEAN_SCALE_DB
        bias = self.first.get_parameter("bias").repeat(FREQ_STEPS)
        return per_step, F.linear(offsets, filters[:, 0].sum(2), bias).to(per_step.dtype)

    def _convolve_clip(self, logmel: Tensor, filters: Tensor) -> Tensor:
        """Both convolutions along a clip, whose segments share the first pooling in time too."""
        per_step, per_segment = (each[0] for each in self._first_layer(logmel[None], filters))
        maxima = per_step[:-2].maximum(per_step[1:-1]).maximum(per_step[2:])
        pooled = maxima.unfold(0, TIME_STEPS - 2, self.segment_hop).mT[:, ::3]
        x = reduce(torch.maximum, (pooled + per_segment[:, None]).chunk(FREQ_STEPS, 2)).relu_()
        weight = torch.unflatten(self.second.weight, 1, (FILTERS, 3))
        return _max_pool3(_convolve_in_time(x, weight, self.second.bias)).relu_().flatten(1)


class _PackedLinear(nn.Module):
    """A dense layer for inference on the CPU, with its weights already in oneDNN's layout.

    `nn.Linear` reorders them on every call.
    """

    def __init__(self, layer: Any, dtype: torch.dtype) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach().to(dtype), 1024)
        self.bias = layer.bias.detach().to(dtype)

    def forward(self, x: Tensor) -> Any:
        return torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, "none", [], "")


def _convolve_in_time(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Convolve (clips, frames, channels) with (filters, channels, frames), as a matrix product."""
    windows = x.unfold(1, weight.shape[2], 1).mT.contiguous()  # In this order, rows copy whole.
    return F.linear(windows.flatten(2), weight.mT.flatten(1), bias)


def with_deltas(logmels: Tensor) -> tuple[Tensor, Tensor]:
    """(…, frames, bands) without `DELTA_RADIUS` frames at each end, and its deltas in dB/frame."""
    nearby, lags = logmels.unfold(-2, 2 * DELTA_RADIUS + 1, 1), range(1, DELTA_RADIUS + 1)
    rises = [n * (nearby[..., DELTA_RADIUS + n] - nearby[..., DELTA_RADIUS - n]) for n in lags]
    return nearby[..., DELTA_RADIUS], torch.stack(rises).sum(0) / sum(2 * n * n for n in lags)


def _max_pool3(x: Tensor) -> Tensor:
    return x.reshape(len(x), -1, 3, FILTERS).amax(2)


def _dropout(x: Tensor, generator: torch.Generator | None) -> Tensor:
    """Dropout with p = 0.5 from a given generator. torch's own uses the global one."""
    if generator is None:
        return x
    return x * 2 * (torch.rand(x.shape, generator=generator, device=x.device) < 0.5)


def _one_vs_rest_logits(logits: Tensor) -> Tensor:
    """The logits whose sigmoid is the softmax of these, exact even where one class is certain."""
    log_p = logits.log_softmax(1)
    is_top = F.one_hot(log_p.argmax(1), log_p.shape[1]).bool()
    all_but_top = log_p.masked_fill(is_top, -torch.inf).logsumexp(1, keepdim=True)
    return log_p - torch.where(is_top, all_but_top, (-log_p.exp()).log1p())
