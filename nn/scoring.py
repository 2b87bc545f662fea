"""Running a trained model. A clip's scores depend on that clip alone."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from . import blocks, devices
from .blocks import Block
from .clips import Clips, stream
from .tagger import Tagger

CUDA_PASSES = 8
"""A card takes this many of a processor's passes as one."""


def clip_logits(model: Tagger, clips: Clips, device: str) -> Tensor:
    """Pooled over each clip's segments: (clips, labels)."""
    return torch.stack([model.pool(logits) for logits in segment_logits(model, clips, device)])


def score_segments(model: Tagger, clips: Clips, device: str) -> Iterator[NDArray[np.float64]]:
    """Each clip's (segments, labels) probabilities. In float32, all the surest would tie at 1."""
    for logits in segment_logits(model, clips, device):
        yield logits.double().sigmoid().numpy()


def segment_logits(model: Tagger, clips: Clips, device: str) -> Iterator[Tensor]:
    """Each clip's (segments, labels) logits, in order, on the CPU. Moves the model to `device`."""
    model = model.to(devices.choose(device)).for_scoring()
    scored = (
        pair
        for owners, batch in _passes(model, clips)
        for pair in zip(owners, _infer(model, batch), strict=True)
    )
    for _, pairs in groupby(scored, key=itemgetter(0)):
        yield torch.cat([logits for _, logits in pairs])


def _passes(model: Tagger, clips: Clips) -> Iterator[tuple[list[int], list[Block]]]:
    """Pack blocks into passes, in order, each with the indices of the clips they came from."""
    owners: list[int] = []
    batch: list[Block] = []
    frames, most = 0, model.pass_frames * (CUDA_PASSES if model.device.type == "cuda" else 1)
    for index, clip in enumerate(stream(clips, range(len(clips.lengths)), ahead=2)):
        for block in blocks.cut(model, clip, model.scoring_block):
            size = max(len(block.logmel), model.segment_frames)
            if batch and frames + size > most:
                yield owners, batch
                owners, batch, frames = [], [], 0
            owners.append(index)
            batch.append(block)
            frames += size
    if batch:
        yield owners, batch


def _infer(model: Tagger, batch: list[Block]) -> list[Tensor]:
    with torch.no_grad(), devices.scoring_precision(model.device):
        logits = blocks.run(model, batch)
        return list(torch.cat(logits).cpu().split_with_sizes([len(each) for each in logits]))
