"""WAL-Net, from Shah et al., "A Closer Look at Weak Label Learning for Audio Events" (2018).

Clips of different lengths are not padded to the longest. They are laid end to end along time, as
one (rows, bands, channels) tensor, so batch norm sees only audio and no work goes into padding.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .clips import SILENCE_DB
from .tagger import Tagger

# A fixed scale rather than a dataset's own, so that level means the same to every run.
CENTRE_DB = -35.0
SPREAD_DB = 25.0

FRAMES_PER_ROW = 32
"""Frames behind each row that reaches L6, after five poolings."""


class WalNet(Tagger):
    """Six convolutional layers over the whole clip, then two layers over each segment."""

    segment_frames = 128
    segment_hop = 64
    context_hops = 2  # The 3×3 convolutions reach 2 × (1 + 2 + 4 + 8 + 16) + 32 = 94 frames.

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
        padded = [self._pad(logmel.float()) for logmel in logmels]
        rows = [len(logmel) for logmel in padded]
        x = (torch.cat(padded).unsqueeze(-1) - CENTRE_DB) / SPREAD_DB
        for layer in self.l1_to_l5:
            x = layer(x, rows)
            rows = [n // 2 for n in rows]
        x = self.l6(x, rows).relu()

        # A clip may have an odd row by now, so L6 pools each clip apart.
        segments = [_max_pool(clip).unfold(0, 2, 1).flatten(1) for clip in x.split(rows)]
        with torch.autocast(x.device.type, enabled=False):
            logits: Tensor = self.output(self.l7(torch.cat(segments).float()).relu())
        return logits.split_with_sizes([len(clip) for clip in segments])

    def _pad(self, logmel: Tensor) -> Tensor:
        """Fill a short clip with silence, and any other to whole rows with its mirror image.

        Cutting to silence at the end of every clip would sound like an event.
        """
        if len(logmel) < self.segment_frames:
            return F.pad(logmel, (0, 0, 0, self.segment_frames - len(logmel)), value=SILENCE_DB)
        missing = -len(logmel) % FRAMES_PER_ROW
        return torch.cat([logmel, logmel[len(logmel) - missing :].flip(0)])


class DoubleConv(nn.Module):
    """Two convolutions, each with batch norm and ReLU, then 2×2 max pooling."""

    def __init__(self, inputs: int, filters: int) -> None:
        super().__init__()
        self.first = Conv(inputs, filters)
        self.second = Conv(filters, filters)

    def forward(self, x: Tensor, rows: list[int]) -> Tensor:
        x = self.first(x, rows).relu()
        # ReLU commutes with max, and has a quarter of the work if it comes second.
        return _max_pool(self.second(x, rows)).relu()


class Conv(nn.Module):
    """A 3×3 convolution and batch norm over clips laid end to end, `rows[i]` rows for clip i.

    While convolving, a row of zeros parts each clip from the next: just the padding that it would
    get alone. Those rows are gone again before batch norm.
    """

    def __init__(self, inputs: int, filters: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, filters, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(filters)

    def forward(self, x: Tensor, rows: list[int]) -> Tensor:
        parted = len(x) + len(rows) - 1
        gaps = [1] * (len(rows) - 1) + [_round_up(parted) - parted]
        parts = [
            part
            for clip, gap in zip(x.split_with_sizes(rows), gaps, strict=True)
            for part in (clip, x.new_zeros(gap, *x.shape[1:]))
        ]
        x = _as_rows(self.conv(_as_image(torch.cat(parts))))
        x = torch.cat(x.split_with_sizes([len(part) for part in parts])[::2])
        return _as_rows(self.norm(_as_image(x)))


def _round_up(rows: int) -> int:
    """Round to one of eight sizes an octave: oneDNN compiles and keeps a kernel for each shape."""
    step = 1 << max(0, rows.bit_length() - 4)
    return rows + -rows % step


def _max_pool(x: Tensor) -> Tensor:
    return _as_rows(F.max_pool2d(_as_image(x), 2))


def _as_image(x: Tensor) -> Tensor:
    """View (rows, bands, channels) as a channels-last (1, channels, rows, bands)."""
    return x.unsqueeze(0).permute(0, 3, 1, 2)


def _as_rows(image: Tensor) -> Tensor:
    return image.permute(0, 2, 3, 1).squeeze(0)
