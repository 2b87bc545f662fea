"""Trainers: the optimiser, the loss and the loop over one epoch.

`MILTrainer` learns from whole clips, and `SegmentTrainer` from single segments. The loop over
epochs is `training.fit`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from . import augment, chunking, devices
from .clips import LabelledClips, LogMel, stream
from .models import Tagger
from .piczak import DELTA_RADIUS, Piczak

Indices = NDArray[np.int64]

WARM_UP_FRACTION = 0.1

UPDATE_BN_CLIPS = 64
"""Clips on which BatchNorm's statistics are re-estimated after each epoch."""

MOMENTUM, WEIGHT_DECAY = 0.9, 0.001

MAX_GRAD_NORM = 5.0
"""Gradient clipping. Audio that jumps from silence to full scale would make SGD diverge."""

MIN_SEGMENTS = 7
"""Short clips are oversampled to as many segments as 4 s has, or their labels would be rare."""

SHUFFLE_BUFFER_FRAMES = 2_000_000
"""Segments are shuffled within a buffer of this size: 13 hours, in 240 MB."""

_WINDOW_FRAMES = Piczak.segment_frames + 2 * DELTA_RADIUS
_MAX_PENDING_LOSSES = 50


@dataclass(frozen=True)
class TrainConfig:
    epochs: int
    batch_size: int
    """Clips per step, or segments for `SegmentTrainer`."""
    learning_rate: float
    """The peak of the schedule: a linear warm-up, then cosine decay to zero."""
    seed: int
    device: str = "auto"
    as_published: bool = False
    """Use a constant learning rate and no augmentation."""


class DivergedError(Exception):
    """The loss is no longer a finite number."""


class Trainer(ABC):
    """Trains one model. An epoch's randomness depends only on the seed and the epoch's number."""

    config: TrainConfig
    optimiser: torch.optim.Optimizer

    @abstractmethod
    def epoch(self, number: int, on_progress: Callable[[int], None]) -> float:
        """Train for one epoch, and return the mean loss. `on_progress` counts frames."""

    @abstractmethod
    def loss(self, logits: Tensor, targets: NDArray[np.bool_]) -> Tensor:
        """The loss of whole clips, given their pooled (clips, labels) logits."""

    def step(self, epochs_done: float) -> None:
        """Set the scheduled learning rate, and take the optimiser's step."""
        config = self.config
        factor = 1 if config.as_published else _warmup_cosine(epochs_done / config.epochs)
        self.optimiser.param_groups[0]["lr"] = config.learning_rate * factor
        self.optimiser.step()
        self.optimiser.zero_grad()


class MILTrainer(Trainer):
    """Multiple-instance learning: binary cross-entropy on pooled segment probabilities, with Adam.

    A batch is a fixed number of clips, so the number of steps does not depend on their length.
    Its gradient is accumulated over micro-batches.
    """

    def __init__(self, model: Tagger, train: LabelledClips, config: TrainConfig) -> None:
        self.model, self.train, self.config = model, train, config
        self.optimiser = torch.optim.Adam(model.parameters(), fused=True)
        # Predict each label's frequency from the start, rather than spend steps learning it.
        prior = (train.targets.sum(axis=0) + 0.5) / (len(train.targets) + 1)
        model.set_prior(torch.from_numpy(prior).logit().float())

    def epoch(self, number: int, on_progress: Callable[[int], None]) -> float:
        model, train = self.model.train(), self.train
        order = np.random.default_rng([self.config.seed, number]).permutation(len(train.targets))
        batches = _split_evenly(order, self.config.batch_size)
        micro_batch_size, meter = chunking.micro_batch_size(model), LossMeter(number)
        clips = stream(train.clips, order.tolist(), ahead=micro_batch_size)
        for step, batch in enumerate(batches):
            for indices in _split_evenly(batch, micro_batch_size):
                segments = chunking.forward_train(model, list(islice(clips, len(indices))))
                loss = self.loss(self._pool_batch(segments), train.targets[indices])
                meter.add(loss, len(indices))
                torch.autograd.backward(loss * (len(indices) / len(batch)))
                on_progress(sum(train.clips.lengths[index] for index in indices.tolist()))
            self.step(number - 1 + (step + 0.5) / len(batches))
        chunking.update_bn(model, self._micro_batches(order[:UPDATE_BN_CLIPS]))
        return meter.mean()

    def loss(self, logits: Tensor, targets: NDArray[np.bool_]) -> Tensor:
        truth = devices.upload(targets.astype(np.float32), logits.device)
        return F.binary_cross_entropy_with_logits(logits, truth.to(logits))

    def _pool_batch(self, segments: list[Tensor]) -> Tensor:
        """Pool all clips at once, each padded to the longest, to save kernel launches."""
        counts = np.array([len(clip) for clip in segments])
        steps, device = np.arange(counts.max())[:, None], self.model.device
        rows = devices.upload(counts.cumsum() - counts + np.minimum(steps, counts - 1), device)
        log_weights = np.where(steps < counts, 0, -np.inf).astype(np.float32)[..., None]
        padded = F.embedding(rows, torch.cat(segments))
        return self.model.pool(padded, devices.upload(log_weights, device))

    def _micro_batches(self, indices: Indices) -> Iterator[list[LogMel]]:
        for batch in _split_evenly(indices, chunking.MICRO_BATCH_CLIPS):
            yield [self.train.clips.read(index) for index in batch.tolist()]


class SegmentTrainer(Trainer):
    """For the Piczak CNN: cross-entropy on segments, each given its clip's label, with SGD."""

    def __init__(self, model: Tagger, train: LabelledClips, config: TrainConfig) -> None:
        assert isinstance(model, Piczak)
        self.model, self.train, self.config = model, train, config
        self.optimiser = torch.optim.SGD(
            model.parameters(),
            momentum=MOMENTUM,
            nesterov=True,
            weight_decay=WEIGHT_DECAY,
            fused=True,
        )
        self._n_segments = np.array([model.count_segments(n) for n in train.clips.lengths])
        if not config.as_published:
            self._n_segments = self._n_segments.clip(min=MIN_SEGMENTS)

    def epoch(self, number: int, on_progress: Callable[[int], None]) -> float:
        model, frames = self.model.train(), sum(self.train.clips.lengths)
        rng = np.random.default_rng([self.config.seed, number])
        dropout = torch.Generator(model.device).manual_seed(int(rng.integers(2**63)))
        meter, done, total = LossMeter(number), 0, int(self._n_segments.sum())
        for windows, clip_indices in self._batches(rng):
            with devices.training_precision(model.device):
                logits = model.classify(windows, dropout)
            targets = _soft_targets(self.train.targets[clip_indices])
            loss = F.cross_entropy(logits, devices.upload(targets.numpy(), model.device))
            size = len(clip_indices)
            meter.add(loss, size)
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(model.parameters(), MAX_GRAD_NORM)
            self.step(number - 1 + (done + size / 2) / total)
            on_progress(frames * (done + size) // total - frames * done // total)
            done += size
        return meter.mean()

    def loss(self, logits: Tensor, targets: NDArray[np.bool_]) -> Tensor:
        return F.cross_entropy(F.logsigmoid(logits), _soft_targets(targets))

    def _batches(self, rng: np.random.Generator) -> Iterator[tuple[Tensor, Indices]]:
        """(segments, frames, bands) windows, and the index of each one's clip."""
        model, clips, augments = self.model, self.train.clips, not self.config.as_published
        order = rng.permutation(len(clips.lengths))
        read = stream(clips, order.tolist(), ahead=8)
        n_buffers = min(len(order), 1 + sum(clips.lengths) // SHUFFLE_BUFFER_FRAMES)
        for buffer in np.array_split(order, n_buffers):
            logmels = [model.padded(torch.tensor(clip)) for clip in islice(read, len(buffer))]
            joined, lengths = torch.cat(logmels), np.array(list(map(len, logmels)))
            offsets = np.cumsum(lengths) - lengths
            sources, frames = (
                self._random_segments(buffer, lengths, rng)
                if augments
                else self._all_segments(buffer)
            )
            for batch in _split_evenly(rng.permutation(len(sources)), self.config.batch_size):
                windows = joined[offsets[sources[batch], None] + frames[batch]]
                windows = devices.upload(windows.numpy(), model.device).float()
                if augments:
                    windows = augment.shift_and_filter(windows, rng)
                yield windows, buffer[sources[batch]]

    def _all_segments(self, buffer: Indices) -> tuple[Indices, Indices]:
        """For each segment, its clip's position in the buffer and its frame indices in the clip."""
        counts = self._n_segments[buffer]
        starts = Piczak.segment_hop * np.concatenate([np.arange(count) for count in counts])
        sources = np.repeat(np.arange(len(buffer)), counts)
        return sources, starts[:, None] + np.arange(_WINDOW_FRAMES)

    def _random_segments(
        self, buffer: Indices, lengths: Indices, rng: np.random.Generator
    ) -> tuple[Indices, Indices]:
        """The same for as many random crops, drawn with class-balanced sampling."""
        weights = _sampling_weights(self.train, self._n_segments)[buffer]
        sources = rng.choice(len(buffer), self._n_segments[buffer].sum(), p=weights / weights.sum())
        return sources, augment.random_crop_stretch(lengths[sources], _WINDOW_FRAMES, rng)


class LossMeter:
    """An epoch's mean loss. Losses are read in batches, as `.item()` synchronises with the GPU."""

    def __init__(self, epoch: int) -> None:
        self._epoch, self._total, self._count = epoch, 0.0, 0
        self._pending: list[tuple[Tensor, int]] = []

    def add(self, loss: Tensor, count: int) -> None:
        self._pending.append((loss.detach(), count))
        if loss.is_cpu or len(self._pending) == _MAX_PENDING_LOSSES:
            self._read_pending()

    def mean(self) -> float:
        self._read_pending()
        return self._total / self._count

    def _read_pending(self) -> None:
        for loss, count in self._pending:
            self._total += require_finite(loss, self._epoch) * count
            self._count += count
        self._pending.clear()


def require_finite(loss: Tensor, epoch: int) -> float:
    if not math.isfinite(value := loss.item()):
        raise DivergedError(
            f"Training diverged in epoch {epoch}: the loss is {value}. "
            "Lower the learning rate, or look for features that are not finite."
        )
    return value


def _split_evenly(indices: Indices, at_most: int) -> list[Indices]:
    """Batches of nearly equal size, so that no remainder is left to make a batch of one."""
    return np.array_split(indices, math.ceil(len(indices) / at_most))


def _warmup_cosine(progress: float) -> float:
    """The fraction of the peak learning rate, as `progress` goes from 0 to 1."""
    if progress < WARM_UP_FRACTION:
        return progress / WARM_UP_FRACTION
    return (1 + math.cos(math.pi * (progress - WARM_UP_FRACTION) / (1 - WARM_UP_FRACTION))) / 2


def _sampling_weights(train: LabelledClips, n_segments: Indices) -> NDArray[np.float64]:
    """Each clip's weight, such that all labels are drawn equally often.

    Clips cut from one recording are correlated, so those of a large group are down-weighted.
    """
    _, group = np.unique(train.groups or np.arange(len(n_segments)), return_inverse=True)
    weights = n_segments / np.bincount(group, n_segments)[group] ** 0.7
    targets = _soft_targets(train.targets).numpy()
    return np.asarray(weights / (targets @ (weights @ targets)))


def _soft_targets(targets: NDArray[np.bool_]) -> Tensor:
    """For a softmax: uniform over a clip's labels, or over all labels for a background clip."""
    support = targets | ~targets.any(axis=1, keepdims=True)
    return torch.from_numpy(support / support.sum(axis=1, keepdims=True)).float()
