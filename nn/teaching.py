"""Teaching a probe: fine-tune its head on a user's answers, with experience replay.

The replayed examples are a sample of those that the probe was trained on. Without them, a few
answers of "no" would make it forget the label.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from .probe import head_logits
from .segment_labels import NEGATIVE, POSITIVE, UNKNOWN

_REPLAY_SIZE, _MAX_POSITIVE_SHARE = 8000, 0.4
_HARD_SHARE = 0.5  # Of the replayed negatives: those that the probe scores highest.

_LOUD_DB, _QUIET_DB = 6, 20  # Below the loudest segment of a "yes".
_GUARD = 2  # Segments on each side of an answer, where its sound may go on.

_STEPS, _WARM_UP_STEPS, _RATE, _WEIGHT_DECAY = 150, 15, 1e-2, 0.05
# The examples of each kind in a batch.
_N_ANSWERED, _N_CONTEXT, _N_REPLAYED_POSITIVES, _N_REPLAYED_OTHERS = 128, 200, 32, 64
_ANSWER_PRIOR = 20  # With this many answers, they and their context get half of their places.
_MIXUP, _CONTEXT_MIXUP = 0.5, 0.8  # The most of a negative in a blend, and how often it is context.
_NOISE = 0.3, 1.0  # With no "yes", and with many. In the units of `probe_training`.
_YES_PRIOR = 0.5  # With this many answers of "yes", a label's two losses weigh the same.
_MARGIN, _SQUARED_LOSS_WEIGHT = 1.0, 0.1  # The first is in logits.
_NEW_LABEL_LOGIT = -5.0
_ALIKE_SHARE = 0.03  # Of the replay: those nearest to a new label's examples.

Weights = dict[str, Tensor]
Targets = NDArray[np.int8]


@dataclass(frozen=True)
class Replay:
    segments: Tensor  # (examples, components), as int8. Only their directions matter.
    targets: Tensor  # (examples, labels): POSITIVE, NEGATIVE or UNKNOWN.

    @classmethod
    def sample(cls, segments: Tensor, targets: Tensor, probe: Weights, seed: int) -> "Replay":
        """Positives of every label alike, the hardest negatives, and negatives at random."""
        generator = torch.Generator().manual_seed(seed)
        weights = _evenly_by_label(targets == POSITIVE)
        count = min(int(_MAX_POSITIVE_SHARE * _REPLAY_SIZE), int(weights.count_nonzero()))
        # Weighted sampling without replacement, by exponential keys.
        keys = weights / torch.empty(len(weights)).exponential_(generator=generator)
        positives = keys.topk(count).indices
        others = (weights == 0).nonzero()[:, 0]
        head = _head(probe).requires_grad_(False)
        logits = torch.cat([_logits(head, segments[rows]) for rows in torch.split(others, 10_000)])
        hardness = logits.masked_fill(targets[others] != NEGATIVE, -torch.inf).amax(1)
        ranked, room = others[hardness.argsort(descending=True)], _REPLAY_SIZE - count
        hard, rest = ranked[: int(_HARD_SHARE * room)], ranked[int(_HARD_SHARE * room) :]
        drawn = rest[torch.randperm(len(rest), generator=generator)[: room - len(hard)]]
        rows = torch.cat([positives, hard, drawn])
        scaled = 127 * F.normalize(segments[rows], p=torch.inf)
        return cls(scaled.round().to(torch.int8), targets[rows])


@dataclass(frozen=True)
class AnsweredSpan:
    segments: slice  # Of its excerpt.
    label: int
    correct: bool


@dataclass(frozen=True)
class LabelledExcerpt:
    """Consecutive segments of a user's recording, with a target for each segment and label."""

    segments: Tensor  # (segments, components)
    targets: Targets
    weights: NDArray[np.float32]  # They sum to 1 over the segments of each answer, and are else 0.

    @classmethod
    def from_answers(
        cls,
        segments: Tensor,
        spans: Sequence[AnsweredSpan],
        level_db: NDArray[np.float32],
        detected: NDArray[np.bool_],
    ) -> "LabelledExcerpt":
        """`detected` is (segments, labels), by the untaught probe.

        The loud part of a "yes" is positive. A "no" is negative for its own label, and says nothing
        of the others. The context is negative, except near what was answered or detected.
        """
        targets = np.where(_widened(detected), UNKNOWN, NEGATIVE).astype(np.int8)
        weights = np.zeros(len(segments), np.float32)
        for span in spans:
            inside = np.zeros(len(segments), bool)
            inside[span.segments] = True
            targets[_widened(inside), span.label if span.correct else slice(None)] = UNKNOWN
        for span in sorted(spans, key=lambda span: span.correct):
            rows = np.arange(len(segments))[span.segments]
            if span.correct:
                below_db = level_db[rows].max() - level_db[rows]
                quiet = rows[(below_db > _QUIET_DB) & ~_widened(below_db <= _LOUD_DB)]
                targets[quiet, span.label] = NEGATIVE
                rows = rows[below_db <= _LOUD_DB]
            targets[rows, span.label] = POSITIVE if span.correct else NEGATIVE
            weights[rows] += 1 / len(rows)
        return cls(segments, targets, weights)


def _widened(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """True within `_GUARD` segments of a true one, along the first axis."""
    padded = np.pad(mask, [(_GUARD, _GUARD), *[(0, 0)] * (mask.ndim - 1)])
    return np.asarray(sliding_window_view(padded, 2 * _GUARD + 1, axis=0).any(axis=-1))


def with_new_labels(untaught: Weights, n_labels: int) -> Weights:
    """Add outputs that never fire."""
    n_new = n_labels - len(untaught["output.bias"])
    return untaught | {
        "output.weight": F.pad(untaught["output.weight"], (0, 0, 0, n_new)),
        "output.bias": F.pad(untaught["output.bias"], (0, n_new), value=_NEW_LABEL_LOGIT),
    }


def fine_tune(
    untaught: Weights,
    thresholds: Tensor,
    replay: Replay,
    excerpts: Sequence[LabelledExcerpt],
    seed: int,
) -> Weights:
    """The probe's weights after teaching. `untaught` and `thresholds` cover every label already.

    A label with answers of "yes" is learnt by cross-entropy. One with none would then be learnt
    as absent from the user's place altogether. So its logits are held to the untaught ones, by
    distillation, and a hinge loss moves only its answers of "no" to below the threshold.
    """
    if not excerpts:
        return untaught
    data = _TrainingSet(replay, excerpts, seed)
    n_yes = ((data.targets == POSITIVE) * data.answered[:, None]).sum(0)
    bce_weight = n_yes / (n_yes + _YES_PRIOR)  # Per label. The rest goes to the squared loss.
    boundary = thresholds.logit(1e-6).float()
    head, teacher = _head(untaught), _head(untaught).requires_grad_(False)
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    noise = _NOISE[0] + (_NOISE[1] - _NOISE[0]) * float(bce_weight.max())
    for step, (rows, inputs) in enumerate(data.batches(noise)):
        logits, targets = _logits(head, inputs), data.targets[rows]
        positive, known = targets == POSITIVE, targets != UNKNOWN
        bce = known * F.binary_cross_entropy_with_logits(logits, positive.float(), reduction="none")
        hinge = (_MARGIN + torch.where(positive, boundary - logits, logits - boundary)).relu()
        is_answer = known & (data.answered[rows, None] > 0)
        distillation = logits - _logits(teacher, inputs)
        squared_loss = torch.where(is_answer, hinge, distillation).square()
        schedule = min((step + 1) / _WARM_UP_STEPS, 1 - step / _STEPS)
        optimiser.param_groups[0]["lr"] = _RATE * schedule
        optimiser.zero_grad()
        loss = (bce_weight * bce + (1 - bce_weight) * _SQUARED_LOSS_WEIGHT * squared_loss).mean()
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
    return untaught | dict(head.state_dict())


class _TrainingSet:
    """The replayed examples, followed by the segments of the excerpts."""

    def __init__(self, replay: Replay, excerpts: Sequence[LabelledExcerpt], seed: int) -> None:
        self._generator = torch.Generator().manual_seed(seed)
        targets = torch.from_numpy(np.concatenate([each.targets for each in excerpts]))
        weights = torch.from_numpy(np.concatenate([each.weights for each in excerpts]))
        n_replayed, n_new = len(replay.targets), targets.shape[1] - replay.targets.shape[1]
        replayed = F.normalize(replay.segments.float())
        self._segments = torch.cat([replayed, *(each.segments for each in excerpts)])
        self._is_replayed = torch.arange(len(self._segments)) < n_replayed
        self.targets = torch.cat([F.pad(replay.targets, (0, n_new), value=NEGATIVE), targets])
        self.answered = F.pad(weights, (n_replayed, 0))
        # The crawl may hold a new label's sound unlabelled, which must not be learnt as absent.
        is_unlabelled = (replay.targets != POSITIVE).all(1)
        for label in range(replay.targets.shape[1], targets.shape[1]):
            prototype = self._segments[self.targets[:, label] == POSITIVE].sum(0)
            likeness = (replayed @ prototype).where(is_unlabelled, -torch.inf)
            self.targets[likeness.topk(int(_ALIKE_SHARE * n_replayed)).indices, label] = UNKNOWN

    def batches(self, noise: float) -> Iterator[tuple[Tensor, Tensor]]:
        """Each step's rows, and their segments after mixup with a negative and added noise."""
        replayed, segments, generator = self._is_replayed, self._segments, self._generator
        share = float(self.answered.sum() / (self.answered.sum() + _ANSWER_PRIOR))
        positive = (self.targets == POSITIVE) & replayed[:, None]
        kinds = [
            self._draw(self.answered, share * _N_ANSWERED),
            self._draw(~replayed & (self.answered == 0), share * _N_CONTEXT),
            self._draw(_evenly_by_label(positive), _N_REPLAYED_POSITIVES),
            self._draw(replayed & ~positive.any(1), _N_REPLAYED_OTHERS),
        ]
        batches = torch.cat(kinds, dim=1)
        size, n_components = batches.shape[1], segments.shape[1]
        negative = (self.targets == NEGATIVE).all(1)
        sources = F.normalize(torch.stack([negative & replayed, negative & ~replayed]).float(), p=1)
        partners = self._draw(torch.lerp(sources[0], sources[1], share * _CONTEXT_MIXUP), size)
        noises = torch.randn(16 * size, n_components, generator=generator) / n_components**0.5
        for rows, its_partners in zip(batches, partners, strict=True):
            shares = _MIXUP * torch.rand(size, 1, generator=generator)
            mixed = F.normalize(torch.lerp(segments[rows], segments[its_partners], shares))
            drawn = torch.randint(len(noises), (size,), generator=generator)
            yield rows, mixed + noise * noises[drawn]

    def _draw(self, weights: Tensor, per_step: float) -> Tensor:
        """(steps, per_step) rows, in proportion to their weights."""
        count = _STEPS * max(1, round(per_step))
        drawn = torch.multinomial(weights + 1e-12, count, True, generator=self._generator)
        return drawn.view(_STEPS, -1)


def _evenly_by_label(positive: Tensor) -> Tensor:
    """A weight for each example, such that every label's positives sum to 1."""
    return (positive / positive.sum(0).clamp(min=1)).sum(1)


def _head(probe: Weights) -> nn.ModuleDict:
    """A copy of the probe's two layers, on the CPU."""
    head = nn.ModuleDict()
    for name in ("hidden", "output"):
        n_out, n_in = probe[f"{name}.weight"].shape
        head[name] = nn.Linear(n_in, n_out, device="meta")
    head.load_state_dict(
        {name: probe[name].cpu().clone() for name in head.state_dict()}, assign=True
    )
    return head


def _logits(head: nn.ModuleDict, segments: Tensor) -> Tensor:
    hidden, output = head.values()
    assert isinstance(hidden, nn.Linear)
    assert isinstance(output, nn.Linear)
    return head_logits(hidden, output, segments)
