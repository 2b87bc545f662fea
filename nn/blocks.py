"""Cutting a long clip into blocks that can go through a model one at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil

import numpy as np
from torch import Tensor

from . import devices
from .clips import LogMel
from .tagger import Tagger


@dataclass(frozen=True)
class Block:
    """A run of a clip's segments, with all the frames around them that they can hear."""

    logmel: LogMel
    own: slice
    """Which of the segments in `logmel` belong to this block. The others are context."""


def cut(model: Tagger, clip: LogMel, max_segments: int) -> list[Block]:
    """Share a clip's segments evenly among as few blocks as will hold them. Copies nothing."""
    segments = model.count_segments(len(clip))
    count = ceil(segments / max_segments)
    blocks = []
    for first, stop in pairwise(segments * i // count for i in range(count + 1)):
        lead = min(first, model.context_hops)
        start = (first - lead) * model.segment_hop
        end = (stop - 1 + model.context_hops) * model.segment_hop + model.segment_frames
        blocks.append(Block(clip[start:end], slice(lead, lead + stop - first)))
    return blocks


def run(model: Tagger, blocks: Sequence[Block]) -> list[Tensor]:
    """The (segments, labels) logits of each block's own segments, from one pass of the model."""
    joined = devices.upload(np.concatenate([block.logmel for block in blocks]), model.device)
    logits = model(joined.split_with_sizes([len(block.logmel) for block in blocks]))
    return [
        each if block.own == slice(0, each.shape[0]) else each[block.own]
        for each, block in zip(logits, blocks, strict=True)
    ]
