"""WAL-Net, from Shah et al., "A Closer Look at Weak Label Learning for Audio Events" (2018).

Clips of different lengths are not padded to the longest. They are laid end to end along time, as
one strip, so batch norm sees only audio, and a pass is as many operations for any number of clips.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from . import devices
from .clips import SILENCE_DB
from .strips import Conv, Layout, max_pool
from .tagger import Tagger

ABOUT = {
    "network": "walnet:WalNet",
    "method": "by_clip:ByClip",
    "log_mels": {"window": 1024, "hop": 512, "bands": 128},
    "weight_bytes": 20e6,
    "recipes": {"default": {"epochs": 20, "batch_size": 8, "learning_rate": 3e-4}},
}

BANDS = 128

# A fixed scale rather than a dataset's own, so that level means the same to every run.
CENTRE_DB = -35.0
SPREAD_DB = 25.0

FRAMES_PER_ROW = 32
"""Frames behind each row that reaches L6, after five poolings."""

_SILENCE, _GAP = 0, 1  # Two frames that are put before the clips' own.


class WalNet(Tagger):
    """Six convolutional layers over the whole clip, then two layers over each segment."""

    segment_frames = 128
    segment_hop = 64
    context_hops = 2  # The 3×3 convolutions reach 2 × (1 + 2 + 4 + 8 + 16) + 32 = 94 frames.
    cuda_group = 64

    def __init__(self, n_labels: int, pooling: str) -> None:
        super().__init__(n_labels, pooling)
        self.l1_to_l5 = nn.ModuleList(
            DoubleConv(inputs, filters) for inputs, filters in pairwise((1, 16, 32, 64, 128, 256))
        )
        self.l6 = Conv(256, 512)
        # L7 (2×2, unpadded) and L8 (1×1) each span one segment exactly, so they are dense layers.
        self.l7 = nn.Linear(512 * 2 * 2, 1024)
        self.output = nn.Linear(1024, n_labels)

    def forward(self, logmels: Sequence[Tensor]) -> Sequence[Tensor]:
        lengths = [logmel.shape[0] for logmel in logmels]
        lanes = len(lengths) if len({-n // FRAMES_PER_ROW for n in lengths}) == 1 else 1
        plan = self._plan(lengths, has_gaps=lanes == 1)
        frames, gaps, segments = (devices.upload(each, self.device) for each in plan)
        layout = Layout(len(frames) // FRAMES_PER_ROW, gaps, lanes)
        with torch.autocast(self.device.type, enabled=False):
            fillers = (logmels[0].new_full((1, BANDS), n) for n in (SILENCE_DB, CENTRE_DB))
            strip = torch.cat([*fillers, *logmels]).index_select(0, frames).float()
        x = (strip.unsqueeze(-1) - CENTRE_DB) / SPREAD_DB
        for layer in self.l1_to_l5:
            x = layer(x, layout)
        # A clip may start on an odd row by now, so L6 pools each segment apart.
        x = max_pool(self.l6(x, layout).index_select(0, segments))
        x = self.l7(x.unfold(0, 2, 2).flatten(1)).relu()
        with torch.autocast(x.device.type, enabled=False):
            logits: Tensor = self.output(x.float())
        return logits.split_with_sizes([self.count_segments(length) for length in lengths])

    def _plan(self, lengths: list[int], has_gaps: bool) -> list[NDArray[np.int64]]:
        """Where each frame of the strip comes from, and L6's rows: the gaps', and each segment's.

        A short clip is filled with silence, and any other to whole rows with its mirror image.
        Cutting to silence at the end of every clip would sound like an event.
        """
        starts: list[int] = []
        frames, first, row = [], _GAP + 1, 0
        for length in lengths:
            own = np.arange(first, first + length)
            if length < self.segment_frames:
                filling = np.full(self.segment_frames - length, _SILENCE)
            else:
                filling = own[::-1][: -length % FRAMES_PER_ROW]
            frames += [own, filling, np.full(has_gaps * FRAMES_PER_ROW, _GAP)]
            starts += range(row, row + 2 * self.count_segments(length), 2)
            first += length
            row += (length + len(filling)) // FRAMES_PER_ROW + has_gaps
        if has_gaps:
            frames[-1] = np.full((_round_up(row - 1) - (row - 1)) * FRAMES_PER_ROW, _GAP)
        strip = np.concatenate(frames)
        gaps = np.flatnonzero(strip[::FRAMES_PER_ROW] == _GAP)
        return [strip, gaps, np.add.outer(starts, np.arange(4)).ravel()]


class DoubleConv(nn.Module):
    """Two convolutions, each with batch norm and ReLU, then 2×2 max pooling."""

    def __init__(self, inputs: int, filters: int) -> None:
        super().__init__()
        self.first = Conv(inputs, filters)
        self.second = Conv(filters, filters, pools=True)

    def forward(self, x: Tensor, layout: Layout) -> Tensor:
        pooled: Tensor = self.second(self.first(x, layout), layout)
        return pooled


def _round_up(rows: int) -> int:
    """Round to one of eight sizes an octave: oneDNN compiles and keeps a kernel for each shape."""
    step = 1 << max(0, rows.bit_length() - 4)
    return rows + -rows % step
