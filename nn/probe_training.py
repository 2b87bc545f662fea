"""Training the probe by cross-fitting: one head without each fold, and their mean as the model.

Each segment is thus scored by a head that never saw it, which is what thresholds are chosen from.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .label_noise import Ints
from .probe import SMOOTHING, filter_logits, head_logits
from .segment_labels import NEGATIVE, POSITIVE, UNKNOWN, Projection
from .trainers import TrainConfig, require_finite

N_FOLDS = 5
NO_CLIP = -1
"""In place of the clip that an example comes from, for synthesised noise. It is in every fold."""

_HIDDEN = 128  # Of each fold's head.
_N_CLUSTERS = 40
_SEGMENTS_PER_CLIP = 16  # `batch_size` counts clips, as for other models.
_RATE_GAIN = 10  # Times `learning_rate`, whose default suits the deep networks.
_POSITIVE_SHARE = 0.25  # Of a batch.
_WARM_UP_STEPS, _WEIGHT_DECAY = 30, 0.05
_NOISE = 1.0  # Its standard deviation, where the inputs' components have a root mean square of 1.
_MIXUP = 0.5  # The most of a negative that is blended into an example.
_PRIOR_LOGIT = -3.0


@dataclass(frozen=True)
class Examples:
    segments: Tensor  # (examples, components)
    targets: Tensor  # (examples, labels): POSITIVE, NEGATIVE or UNKNOWN.
    clips: Ints  # (examples,): the clip that each comes from, or NO_CLIP.


class CrossFit:
    """The heads of all folds, trained side by side."""

    def __init__(self, examples: Examples, fold_of_clip: Ints, config: TrainConfig) -> None:
        generator, self._config = torch.Generator().manual_seed(config.seed), config
        self._segments = examples.segments
        self._fold_of = _folds(examples, fold_of_clip, generator)
        positive = examples.targets == POSITIVE
        self._heads = []
        for fold in range(N_FOLDS):
            held_out = self._fold_of == fold
            # A label that lies wholly in one fold is learnt there too, or that head would veto it.
            used = ~held_out | positive[:, ~positive[~held_out].any(0)].any(1)
            self._heads.append(_Head(examples, used, config, generator))

    def epochs(self) -> Iterator[tuple[float, float]]:
        """Train, and yield each epoch's mean loss and seconds. The last epoch is the model."""
        for number in range(1, self._config.epochs + 1):
            started = time.perf_counter()
            loss = torch.tensor([head.epoch() for head in self._heads]).mean()
            yield require_finite(loss, number), time.perf_counter() - started

    @torch.no_grad()
    def out_of_fold(self, clips: Sequence[range]) -> list[Tensor]:
        """Filtered (segments, labels) logits for each clip, which is a range of the examples."""
        rows = torch.cat([torch.arange(clip.start, clip.stop) for clip in clips])
        logits = torch.empty(len(rows), self._heads[0].output.out_features)
        for fold, head in enumerate(self._heads):
            held_out = self._fold_of[rows] == fold
            logits[held_out] = head.logits(self._segments[rows[held_out]])
        by_clip = logits.split_with_sizes([len(clip) for clip in clips])
        return [filter_logits(clip, torch.tensor(SMOOTHING)) for clip in by_clip]

    @torch.no_grad()
    def weights(self, projection: Projection) -> dict[str, Tensor]:
        """For `Probe.load_weights`: one wide head, whose logits are the mean of the folds'."""

        def joined(part: Callable[[_Head], Tensor], dim: int = 0) -> Tensor:
            return torch.cat([part(head) for head in self._heads], dim)

        return {
            "centre": projection.centre,
            "axes": projection.axes,
            "smoothing": torch.tensor(SMOOTHING),
            "adaptation": torch.tensor(1.0),
            "hidden.weight": joined(lambda head: head.hidden.weight),
            "hidden.bias": joined(lambda head: head.hidden.bias),
            "output.weight": joined(lambda head: head.output.weight, 1) / N_FOLDS,
            "output.bias": joined(lambda head: head.output.bias[None]).mean(0),
        }


class _Head:
    """One hidden layer, trained by binary cross-entropy on the targets that are known.

    Every label is drawn equally often, and the number of steps does not depend on the amount of
    data. So a small first night is trained as fully as a large one.
    """

    def __init__(
        self, examples: Examples, used: Tensor, config: TrainConfig, generator: torch.Generator
    ) -> None:
        self._examples, self._generator = examples, generator
        n_components, n_labels = examples.segments.shape[1], examples.targets.shape[1]
        self.hidden = nn.Linear(n_components, _HIDDEN, device="meta").to_empty(device="cpu")
        self.output = nn.Linear(_HIDDEN, n_labels, device="meta").to_empty(device="cpu")
        for layer, bias in ((self.hidden, 0.0), (self.output, _PRIOR_LOGIT)):
            nn.init.kaiming_uniform_(layer.weight, a=5**0.5, generator=generator)
            nn.init.constant_(layer.bias, bias)
        parameters = [*self.hidden.parameters(), *self.output.parameters()]
        self._optimiser = torch.optim.AdamW(parameters, weight_decay=_WEIGHT_DECAY, fused=True)

        positive = (examples.targets == POSITIVE) & used[:, None]
        self._positives = torch.zeros(len(used))
        for column in positive.T:
            self._positives[column] += 1 / max(int(column.sum()), 1)
        self._others = used & (self._positives == 0)
        self._negatives = used & (examples.targets == NEGATIVE).all(1)

        self._batch_size = config.batch_size * _SEGMENTS_PER_CLIP
        self._peak_rate = config.learning_rate * _RATE_GAIN
        self._epoch_steps, self._step = 10 + n_labels, 0
        self._total_steps = config.epochs * self._epoch_steps
        shape = 16 * self._batch_size, n_components
        self._noise = torch.randn(shape, generator=generator) * _NOISE / n_components**0.5

    def logits(self, segments: Tensor) -> Tensor:
        return head_logits(self.hidden, self.output, segments)

    def epoch(self) -> float:
        """Returns the mean loss."""
        segments, size, losses = self._examples.segments, self._batch_size, []
        n_positives = round(_POSITIVE_SHARE * size)
        batches = torch.cat(
            [
                self._draw(self._positives, n_positives),
                self._draw(self._others, size - n_positives),
            ],
            dim=1,
        )
        most_mixed = _MIXUP * bool(self._negatives.any())
        for rows, partners in zip(batches, self._draw(self._negatives, size), strict=True):
            shares = most_mixed * torch.rand(size, 1, generator=self._generator)
            inputs = F.normalize(torch.lerp(segments[rows], segments[partners], shares))
            inputs += self._noise[
                torch.randint(len(self._noise), (size,), generator=self._generator)
            ]
            targets = self._examples.targets[rows]
            loss = F.binary_cross_entropy_with_logits(
                self.logits(inputs), (targets == POSITIVE).float(), (targets != UNKNOWN).float()
            )
            self._step += 1
            schedule = min(self._step / _WARM_UP_STEPS, 1 - (self._step - 1) / self._total_steps)
            self._optimiser.param_groups[0]["lr"] = self._peak_rate * schedule
            self._optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            self._optimiser.step()
            losses.append(loss.item())
        return float(np.mean(losses))

    def _draw(self, weights: Tensor, per_step: int) -> Tensor:
        """(an epoch's steps, per_step) examples, in proportion to their weights."""
        count = self._epoch_steps * per_step
        drawn = torch.multinomial(weights + 1e-12, count, True, generator=self._generator)
        return drawn.view(self._epoch_steps, per_step)


def _folds(examples: Examples, fold_of_clip: Ints, generator: torch.Generator) -> Tensor:
    """Positives go with their clip's group, and the other segments with their k-means cluster.

    So each head is scored on kinds of background that it never heard, as it will be in a new place.
    """
    folds = torch.from_numpy(fold_of_clip[examples.clips])
    is_real = torch.from_numpy(examples.clips != NO_CLIP)
    is_other = is_real & ~(examples.targets == POSITIVE).any(1)
    if is_other.any():
        folds[is_other] = _k_means(examples.segments[is_other], generator) % N_FOLDS
    return torch.where(is_real, folds, NO_CLIP)


def _k_means(points: Tensor, generator: torch.Generator) -> Tensor:
    """Each point's cluster, by spherical k-means."""
    centres = points[torch.randperm(len(points), generator=generator)[:_N_CLUSTERS]]
    for _ in range(10):
        nearest = (points @ centres.T).argmax(1)
        centres = F.normalize(torch.zeros_like(centres).index_add_(0, nearest, points))
    return nearest
