"""A user's own torch module as a `Tagger`. docs/models.md describes the protocol.

The module is an ordinary classifier of fixed-size inputs: `Class(n_labels)` maps (batch, frames,
128) log-mels to (batch, n_labels) logits. The adapter slides it along each clip, so the module
never sees a variable length, and each of its outputs has a known place in time.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from math import ceil
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .clips import SILENCE_DB
from .models import Tagger
from .trainers import MILTrainer
from .walnet import BANDS, MEAN_DB, STD_DB

SEGMENT_FRAMES = 128

# Input frames, counting overlaps, that the module gets at once. They bound activation memory.
_TRAIN_FRAMES_PER_CLIP, _EVAL_FRAMES = 2560, 7168
_FINAL_ACTIVATIONS = ("SigmoidBackward0", "SoftmaxBackward0", "LogSoftmaxBackward0")


class ProtocolError(Exception):
    """The module does not follow the protocol. The message continues "The model NAME ..."."""


class CustomTagger(Tagger):
    # Then a chunk at the end of a long clip is never mistaken for a short clip and given silence.
    context_hops = 1
    uses_global_rng = True

    prior: Tensor

    def __init__(self, module: nn.Module, n_labels: int, pooling: str) -> None:
        super().__init__(n_labels, pooling)
        self.module = module
        self.register_buffer("prior", torch.zeros(n_labels))
        frames = _positive_int(module, "segment_frames", SEGMENT_FRAMES)
        hop = _positive_int(module, "segment_hop", max(1, frames // 2))
        if hop > frames:
            raise ProtocolError(
                f"has a segment_hop of {hop}, which would skip audio. It should be at most "
                f"segment_frames, which is {frames}."
            )
        self.segment_frames, self.segment_hop = frames, hop
        self.train_chunk_segments = ceil(_TRAIN_FRAMES_PER_CLIP / frames)
        self.eval_chunk_segments = ceil(_EVAL_FRAMES / frames)
        self.eval_batch_frames = self.eval_chunk_segments * hop + frames

    def forward(self, logmels: Sequence[Tensor]) -> Sequence[Tensor]:
        # Always float32: not every layer has bfloat16 kernels, or is stable in it.
        with torch.autocast(self.device.type, enabled=False):
            segments = [self._segments(logmel.float()) for logmel in logmels]
            x = (torch.cat(segments) - MEAN_DB) / STD_DB
            count = len(x)
            if self.training and count == 1:  # BatchNorm1d refuses a batch of one.
                x = torch.cat([x, x])
            logits = self._classify(x.contiguous())[:count].float() + self.prior
        return logits.split_with_sizes([len(clip) for clip in segments])

    def count_segments(self, frames: int) -> int:
        """Enough to cover every frame, since the module sees nothing outside its segment."""
        return 1 + ceil(max(0, frames - self.segment_frames) / self.segment_hop)

    @property
    def device(self) -> torch.device:
        return self.prior.device

    def set_prior(self, logits: Tensor) -> None:
        self.prior.copy_(logits)

    def check(self) -> None:
        """Try the module in both modes, so that a mistake shows before training starts."""
        x = torch.randn(3, self.segment_frames, BANDS)
        with torch.no_grad():
            self.eval()._classify(x.clone())  # This also gives lazy layers their weights.
        state = deepcopy(self.state_dict())
        with torch.enable_grad():
            logits = self.train()._classify(x)
            if logits.grad_fn is None:
                raise ProtocolError("has nothing to train: its output depends on no parameter.")
            if logits.grad_fn.name() in _FINAL_ACTIVATIONS:
                raise ProtocolError("should return logits. Remove its final sigmoid or softmax.")
            torch.autograd.backward(logits.sum())
        self.zero_grad()
        self.load_state_dict(state)
        self.eval()

    def _segments(self, logmel: Tensor) -> Tensor:
        """(frames, bands) to (segments, segment_frames, bands).

        A short clip is padded with silence. The tail of any other is padded by reflection: a drop
        to silence at the end of every clip would look like an event.
        """
        length = len(logmel)
        missing = (
            (self.count_segments(length) - 1) * self.segment_hop + self.segment_frames - length
        )
        if length < self.segment_frames:
            logmel = F.pad(logmel, (0, 0, 0, missing), value=SILENCE_DB)
        elif missing:
            logmel = torch.cat([logmel, logmel[-missing:].flip(0)])
        return logmel.unfold(0, self.segment_frames, self.segment_hop).mT

    def _classify(self, x: Tensor) -> Tensor:
        logits, expected = self.module(x), (len(x), self.n_labels)
        if not isinstance(logits, Tensor):
            raise ProtocolError(f"should return one tensor, not a {type(logits).__name__}.")
        if len(x) == 1 and logits.shape == expected[1:]:  # A bare squeeze() drops a batch of one.
            return logits[None]
        if logits.shape != expected:
            raise ProtocolError(
                f"should map (batch, frames, bands) = {tuple(x.shape)} to (batch, labels) = "
                f"{expected}, but it returned {tuple(logits.shape)}."
            )
        return logits


class CustomTrainer(MILTrainer):
    """Seeds torch's global generator for each epoch, so that dropout repeats after a resume."""

    def epoch(self, number: int, on_progress: Callable[[int], None]) -> float:
        seed = int(np.random.default_rng([self.config.seed, number]).integers(2**63))
        with _seeded(seed, self.model.device):
            return super().epoch(number, on_progress)


def build(factory: Callable[[int], Any], n_labels: int, pooling: str, seed: int) -> CustomTagger:
    """Make and check the user's module, on the CPU. Its own exceptions pass through."""
    with _seeded(seed, torch.device("cpu")):
        module = factory(n_labels)
        if not isinstance(module, nn.Module):
            raise ProtocolError(f"should be a torch.nn.Module, not a {type(module).__name__}.")
        model = CustomTagger(module.cpu(), n_labels, pooling)
        model.check()
    return model


@contextmanager
def _seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the global generators, and restore them afterwards."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        yield


def _positive_int(module: nn.Module, name: str, default: int) -> int:
    value = getattr(module, name, default)
    if not isinstance(value, int) or value < 1:
        raise ProtocolError(f"should have a whole number above 0 as {name}, not {value!r}.")
    return value
