"""The forward pass over clips of any length, in chunks, so that memory stays bounded.

In training, BatchNorm takes its statistics from whatever is in one forward pass. A long clip on its
own would be normalised by its own statistics, which never happens at inference. So every pass holds
one chunk of every clip in the micro-batch, and a clip with no chunks left adds a short filler.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil

import numpy as np
import torch
from torch import Tensor
from torch.nn.modules.batchnorm import _BatchNorm
from torch.utils.checkpoint import checkpoint

from . import devices
from .clips import LogMel
from .models import Tagger

MICRO_BATCH_CLIPS = 8
FILLER_SEGMENTS = 5


@dataclass(frozen=True)
class Chunk:
    """Consecutive segments of a clip, with the frames around them that are in their context."""

    logmel: LogMel
    own: slice
    """Which of the segments in `logmel` belong to this chunk. The others are context."""


def split_clip(model: Tagger, clip: LogMel, max_segments: int) -> list[Chunk]:
    """Divide a clip's segments evenly among as few chunks as possible. The chunks are views."""
    segments = model.count_segments(len(clip))
    n_chunks = ceil(segments / max_segments)
    chunks = []
    for first, stop in pairwise(segments * i // n_chunks for i in range(n_chunks + 1)):
        lead = min(first, model.context_hops)
        start = (first - lead) * model.segment_hop
        end = (stop - 1 + model.context_hops) * model.segment_hop + model.segment_frames
        chunks.append(Chunk(clip[start:end], slice(lead, lead + stop - first)))
    return chunks


def forward_chunks(model: Tagger, chunks: Sequence[Chunk]) -> list[Tensor]:
    """The (segments, labels) logits of each chunk's own segments, from one forward pass."""
    joined = devices.upload(np.concatenate([chunk.logmel for chunk in chunks]), model.device)
    logits = model(joined.split_with_sizes([len(chunk.logmel) for chunk in chunks]))
    return [
        each if chunk.own == slice(0, each.shape[0]) else each[chunk.own]
        for each, chunk in zip(logits, chunks, strict=True)
    ]


def micro_batch_size(model: Tagger) -> int:
    """The most clips in a training pass. Larger on CUDA, where 8 is bound by kernel launches."""
    return model.cuda_micro_batch if model.device.type == "cuda" else MICRO_BATCH_CLIPS


def forward_train(model: Tagger, clips: Sequence[LogMel]) -> list[Tensor]:
    """Each clip's (segments, labels) logits, with gradient checkpointing for long clips.

    Only the last pass keeps its activations. The others are recomputed in the backward pass.
    """
    chunked = [split_clip(model, clip, model.train_chunk_segments) for clip in clips]
    *earlier, last = (
        [
            chunks[index] if index < len(chunks) else _filler_chunk(model, clip, index)
            for clip, chunks in zip(clips, chunked, strict=True)
        ]
        for index in range(max(map(len, chunked)))
    )
    if not earlier:
        return _forward_autocast(model, last)
    passes = [
        checkpoint(
            _forward_autocast,
            model,
            batch,
            use_reentrant=False,
            preserve_rng_state=model.uses_global_rng,
        )
        for batch in earlier
    ]
    passes.append(_forward_autocast(model, last))
    return [torch.cat(clip) for clip in zip(*passes, strict=True)]


@torch.no_grad()
def update_bn(model: Tagger, batches: Iterable[Sequence[LogMel]]) -> None:
    """Re-estimate BatchNorm's statistics ("precise BN"), on one chunk of each clip.

    Running averages lag behind the weights, badly so when an epoch has only a few steps.
    """
    momenta = {
        layer: layer.momentum
        for layer in model.train().modules()
        if isinstance(layer, _BatchNorm) and layer.training
    }
    if not momenta:
        return
    for layer in momenta:
        layer.reset_running_stats()
        layer.momentum = None  # A cumulative average.
    for index, clips in enumerate(batches):
        chunked = [split_clip(model, clip, model.train_chunk_segments) for clip in clips]
        _forward_autocast(model, [chunks[index % len(chunks)] for chunks in chunked])
    for layer, momentum in momenta.items():
        layer.momentum = momentum


def _forward_autocast(model: Tagger, batch: list[Chunk]) -> list[Tensor]:
    with devices.training_precision(model.device):
        return forward_chunks(model, batch)


def _filler_chunk(model: Tagger, clip: LogMel, index: int) -> Chunk:
    """An excerpt that counts in the batch statistics but gives no output. `index` moves it."""
    frames = model.segment_frames + (FILLER_SEGMENTS - 1) * model.segment_hop
    golden_ratio = (5**0.5 - 1) / 2  # Its multiples spread evenly, however many are taken.
    start = int((index + 1) * golden_ratio % 1 * max(0, len(clip) - frames))
    return Chunk(clip[start : start + frames], own=slice(0))
