"""Inference. A clip's scores do not depend on the other clips in its batch."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from . import devices
from .chunking import Chunk, forward_chunks, split_clip
from .clips import SILENCE_DB, Clips, LogMel, stream
from .models import Tagger

CUDA_BATCH_FACTOR = 8
"""The batch size on CUDA, as a multiple of the CPU's."""


@dataclass(frozen=True)
class _SingleClip:
    frames: LogMel

    @property
    def lengths(self) -> list[int]:
        return [len(self.frames)]

    def read(self, index: int) -> LogMel:
        return self.frames


def clip_logits(model: Tagger, clips: Clips, device: str) -> Tensor:
    """(clips, labels) logits, pooled over each clip's segments."""
    return torch.stack([model.pool(logits) for logits in segment_logits(model, clips, device)])


def score_segments(model: Tagger, clips: Clips, device: str) -> Iterator[NDArray[np.float64]]:
    """Each clip's (segments, labels) probabilities. In float32, the highest would tie at 1.

    A segment of digital silence scores 0. A model that was trained on zero-padded clips learns
    that the padding means their labels, and would detect those wherever a recording is muted.
    """
    silent: deque[NDArray[np.bool_]] = deque()

    def noting_silence() -> Iterator[LogMel]:
        for clip in _read(clips):
            silent.append(_silent_segments(model, clip))
            yield clip

    for logits in _logits(model, noting_silence(), device):
        scores = logits.double().sigmoid().numpy()
        scores[silent.popleft()] = 0
        yield scores


def score_clip(model: Tagger, clip: LogMel, device: str) -> NDArray[np.float64]:
    """`score_segments` of one clip that is in memory."""
    [scores] = score_segments(model, _SingleClip(clip), device)
    return scores


def segment_logits(model: Tagger, clips: Clips, device: str) -> Iterator[Tensor]:
    """Each clip's (segments, labels) logits, in order, on the CPU. Moves the model to `device`."""
    return _logits(model, _read(clips), device)


def _read(clips: Clips) -> Iterator[LogMel]:
    return stream(clips, range(len(clips.lengths)), ahead=2)


def _silent_segments(model: Tagger, clip: LogMel) -> NDArray[np.bool_]:
    """Whether all of each segment's log-mels are at their floor. Embeddings never are."""
    is_silent = clip[:, 0] <= SILENCE_DB  # One band rules out most frames, and float16 is slow.
    is_silent[is_silent] = (clip[is_silent] <= SILENCE_DB).all(axis=1)
    audible = np.flatnonzero(~is_silent)
    starts = np.arange(model.count_segments(len(clip))) * model.segment_hop
    n_audible = audible.searchsorted(starts + model.segment_frames) - audible.searchsorted(starts)
    return np.asarray(n_audible == 0)


def _logits(model: Tagger, clips: Iterable[LogMel], device: str) -> Iterator[Tensor]:
    model = model.to(devices.choose(device)).for_inference()
    scored = (
        pair
        for clip_indices, batch in _batches(model, clips)
        for pair in zip(clip_indices, _infer(model, batch), strict=True)
    )
    for _, pairs in groupby(scored, key=itemgetter(0)):
        yield torch.cat([logits for _, logits in pairs])


def _batches(model: Tagger, clips: Iterable[LogMel]) -> Iterator[tuple[list[int], list[Chunk]]]:
    """Pack chunks into batches, in order. Each comes with the index of every chunk's clip."""
    clip_indices: list[int] = []
    batch: list[Chunk] = []
    frames = 0
    max_frames = model.eval_batch_frames * (CUDA_BATCH_FACTOR if model.device.type == "cuda" else 1)
    for index, clip in enumerate(clips):
        for chunk in split_clip(model, clip, model.eval_chunk_segments):
            size = max(len(chunk.logmel), model.segment_frames)
            if batch and frames + size > max_frames:
                yield clip_indices, batch
                clip_indices, batch, frames = [], [], 0
            clip_indices.append(index)
            batch.append(chunk)
            frames += size
    if batch:
        yield clip_indices, batch


def _infer(model: Tagger, batch: list[Chunk]) -> list[Tensor]:
    with torch.no_grad(), devices.inference_precision(model.device):
        logits = forward_chunks(model, batch)
        return list(torch.cat(logits).cpu().split_with_sizes([len(each) for each in logits]))
