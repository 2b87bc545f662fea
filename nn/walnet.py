"""WAL-Net, from Shah et al., "A Closer Look at Weak Label Learning for Audio Events" (2018).

Clips of different lengths are not padded to the longest. They are packed end to end along time,
so BatchNorm sees no padding, and a forward pass takes as many operations for any number of clips.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from . import devices
from .clips import SILENCE_DB
from .models import Tagger
from .packed_conv import Conv, PackedBatch, max_pool

BANDS = 128

# A fixed scale rather than a dataset's own, so that level means the same to every run.
MEAN_DB = -35.0
STD_DB = 25.0

FRAMES_PER_ROW = 32
"""Input frames per time step at L6, after five poolings."""

_SILENCE, _GAP = 0, 1  # Indices of two filler frames, which precede the clips' frames.


class WalNet(Tagger):
    """Six convolutional layers over the whole clip, then two layers over each segment."""

    segment_frames = 128
    segment_hop = 64
    context_hops = 2  # The 3×3 convolutions reach 2 × (1 + 2 + 4 + 8 + 16) + 32 = 94 frames.
    cuda_micro_batch = 64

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
        batch_size = len(lengths) if len({-n // FRAMES_PER_ROW for n in lengths}) == 1 else 1
        indices = self._packing_indices(lengths, has_gaps=batch_size == 1)
        frames, gaps, segments = (devices.upload(each, self.device) for each in indices)
        batch = PackedBatch(len(frames) // FRAMES_PER_ROW, gaps, batch_size)
        with torch.autocast(self.device.type, enabled=False):
            fillers = (logmels[0].new_full((1, BANDS), n) for n in (SILENCE_DB, MEAN_DB))
            packed = torch.cat([*fillers, *logmels]).index_select(0, frames).float()
        x = (packed.unsqueeze(-1) - MEAN_DB) / STD_DB
        for layer in self.l1_to_l5:
            x = layer(x, batch)
        # A clip may start on an odd row by now, so L6 pools each segment apart.
        x = max_pool(self.l6(x, batch).index_select(0, segments))
        x = self.l7(x.unfold(0, 2, 2).flatten(1)).relu()
        with torch.autocast(x.device.type, enabled=False):
            logits: Tensor = self.output(x.float())
        return logits.split_with_sizes([self.count_segments(length) for length in lengths])

    def _packing_indices(self, lengths: list[int], has_gaps: bool) -> list[NDArray[np.int64]]:
        """Indices of each packed frame's source, of L6's gap rows, and of each segment's rows.

        A short clip is padded with silence. Any other is padded to whole rows by reflection:
        a drop to silence at the end of every clip would sound like an event.
        """
        starts: list[int] = []
        frames, first, row = [], _GAP + 1, 0
        for length in lengths:
            own = np.arange(first, first + length)
            if length < self.segment_frames:
                padding = np.full(self.segment_frames - length, _SILENCE)
            else:
                padding = own[::-1][: -length % FRAMES_PER_ROW]
            frames += [own, padding, np.full(has_gaps * FRAMES_PER_ROW, _GAP)]
            starts += range(row, row + 2 * self.count_segments(length), 2)
            first += length
            row += (length + len(padding)) // FRAMES_PER_ROW + has_gaps
        if has_gaps:
            frames[-1] = np.full((_round_up(row - 1) - (row - 1)) * FRAMES_PER_ROW, _GAP)
        packed = np.concatenate(frames)
        gaps = np.flatnonzero(packed[::FRAMES_PER_ROW] == _GAP)
        return [packed, gaps, np.add.outer(starts, np.arange(4)).ravel()]


class DoubleConv(nn.Module):
    """Two convolutions, each with batch norm and ReLU, then 2×2 max pooling."""

    def __init__(self, inputs: int, filters: int) -> None:
        super().__init__()
        self.first = Conv(inputs, filters)
        self.second = Conv(filters, filters, pools=True)

    def forward(self, x: Tensor, batch: PackedBatch) -> Tensor:
        pooled: Tensor = self.second(self.first(x, batch), batch)
        return pooled


def _round_up(rows: int) -> int:
    """Round to one of eight sizes an octave: oneDNN compiles and keeps a kernel for each shape."""
    step = 1 << max(0, rows.bit_length() - 4)
    return rows + -rows % step
