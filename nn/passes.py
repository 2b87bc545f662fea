"""The forward pass of training: whole clips in bounded memory, under honest batch statistics.

Batch norm takes its statistics from whatever goes through the model together. A long clip alone
would be normalised by its own statistics, which it never is when scored. So every pass holds a
block of every clip in the group, and a clip that has run out of blocks sends a short stand-in.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from . import blocks, devices
from .blocks import Block
from .clips import LogMel
from .tagger import Tagger

GROUP_CLIPS = 8
STAND_IN_SEGMENTS = 5


def group_clips(model: Tagger) -> int:
    """The most clips in a pass. A card would do eight sooner than the host could ask for more."""
    return model.cuda_group if model.device.type == "cuda" else GROUP_CLIPS


def segment_logits(model: Tagger, group: Sequence[LogMel]) -> list[Tensor]:
    """Each clip's (segments, labels) logits, with gradients to all of it.

    Only the last pass keeps its activations. The others are computed again when going backward.
    """
    cuts = [blocks.cut(model, clip, model.training_block) for clip in group]
    *earlier, last = (
        [
            cut[turn] if turn < len(cut) else _stand_in(model, clip, turn)
            for clip, cut in zip(group, cuts, strict=True)
        ]
        for turn in range(max(map(len, cuts)))
    )
    if not earlier:
        return _run(model, last)
    passes = [
        checkpoint(_run, model, batch, use_reentrant=False, preserve_rng_state=False)
        for batch in earlier
    ]
    passes.append(_run(model, last))
    return [torch.cat(clip) for clip in zip(*passes, strict=True)]


@torch.no_grad()
def settle_statistics(model: Tagger, groups: Iterable[Sequence[LogMel]]) -> None:
    """Measure batch norm's statistics afresh, on one block of each clip.

    Running averages trail the weights, and badly so when an epoch has only a few steps.
    """
    model.train()
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.reset_running_stats()
    for turn, group in enumerate(groups):
        cuts = [blocks.cut(model, clip, model.training_block) for clip in group]
        _run(model, [cut[turn % len(cut)] for cut in cuts])


def _run(model: Tagger, batch: list[Block]) -> list[Tensor]:
    with devices.training_precision(model.device):
        return blocks.run(model, batch)


def _stand_in(model: Tagger, clip: LogMel, turn: int) -> Block:
    """An excerpt that counts in the batch statistics but owns no segment. It varies with `turn`."""
    frames = model.segment_frames + (STAND_IN_SEGMENTS - 1) * model.segment_hop
    golden_ratio = (5**0.5 - 1) / 2  # Its multiples spread evenly, however many are taken.
    start = int((turn + 1) * golden_ratio % 1 * max(0, len(clip) - frames))
    return Block(clip[start : start + frames], own=slice(0))
