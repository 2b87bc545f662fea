"""Segment labels from noisy clip labels, by multiple-instance learning.

Every segment is scored by a linear discriminant that never saw its group. A clip's label is
believed if its best segment stands above those of the clips without that label. The segments
near that peak are the next round's positives.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from .clips import Clips
from .label_noise import (
    MIN_KEPT_SHARE,
    Bools,
    Doubles,
    Floats,
    Ints,
    estimate_noise,
    max_suspicion,
    quantile,
)

POSITIVE, NEGATIVE, UNKNOWN = 1, 0, -1
COMPONENTS = 384

_PCA_SAMPLES = 4000
_MIN_STD = 1e-3
_WHITENING = 0.4  # At 0 the top components dominate. At 1, noise weighs as much as they.
_N_FOLDS, _N_ROUNDS = 20, 6
_RIDGE, _MAX_RIDGE = 3.0, 10.0  # It grows with the root of the segments per clip.
_GROUP_BALANCE = 0.35  # A clip's weight is its group's size to the minus this.
_CLIP_BALANCE = 0.75  # Likewise for a positive segment, and how many its clip has.
_WEIGHT_RAMP = (0.2, 0.8)  # From no weight as a positive to full weight, of the clip's peak score.
_EVENT_FROM, _POSITIVE_FROM, _UNKNOWN_FROM = 0.7, 0.5, 0.3  # Of the clip's peak score.
_ABOVE_ABSENT = 0.99  # The quantile of other clips' segments that a positive must exceed.
# A clip may hold a sound that it is not labelled with, if it is above these odds, and this share
# of the median peak of the clips that are believed to hold it.
_STRAY_ODDS, _STRAY_FROM = 10, 0.6


@dataclass(frozen=True)
class Projection:
    """Standardisation, PCA and partial whitening of an encoder's frames."""

    centre: Tensor  # (width,)
    axes: Tensor  # (width, COMPONENTS). A small sample leaves the last ones zero.

    def segments(self, frames: Tensor) -> Tensor:
        """(..., frames, width) to (..., segments, COMPONENTS) of unit length.

        Segment i is frames i and i + 1. A lone frame is one segment.
        """
        return F.normalize(_pairs((frames.float() - self.centre) @ self.axes), dim=-1)


@dataclass(frozen=True)
class SegmentLabels:
    targets: list[NDArray[np.int8]]  # Each clip's (segments, labels): POSITIVE, NEGATIVE, UNKNOWN.
    scores: list[Floats]  # The same shapes, out of fold. 0 is usual for clips without the label.
    suspicion: Doubles  # (clips, labels): the chance that a label is wrong. 1 where not given.
    kept: Bools  # (clips, labels): given, and believed.


def fit_projection(clips: Clips, generator: torch.Generator) -> Projection:
    """Fit by randomised PCA, on a sample of the segments of a sample of the clips."""
    sampled = torch.randperm(len(clips.lengths), generator=generator)[:_PCA_SAMPLES].tolist()
    per_clip = -(-_PCA_SAMPLES // len(sampled))
    pairs = (_pairs(torch.from_numpy(clips.read(i).astype(np.float32))) for i in sampled)
    sample = torch.cat([x[torch.randperm(len(x), generator=generator)[:per_clip]] for x in pairs])
    std, centre = torch.std_mean(sample, dim=0, correction=0)
    std += _MIN_STD
    sample.sub_(centre).div_(std)

    count = min(COMPONENTS, *sample.shape)
    basis = torch.randn(sample.shape[1], count, generator=generator)
    for _ in range(2):
        basis = torch.linalg.qr(sample.T @ (sample @ basis)).Q
    _, singular_values, rotation = torch.linalg.svd(sample @ basis, full_matrices=False)
    relative = (singular_values / (singular_values[0] + 1e-9)).clamp(min=0.01)
    axes = basis @ rotation.T / relative**_WHITENING / std[:, None]
    return Projection(centre, F.pad(axes, (0, COMPONENTS - count)))


def assign_folds(given: Bools, groups: Ints, n_folds: int) -> Ints:
    """Each clip's fold. Groups stay whole, and each label's groups are spread evenly."""
    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    labels = np.zeros((len(sizes), given.shape[1]), bool)
    np.logical_or.at(labels, group_of, given)
    order = np.lexsort((sizes, np.where(labels.any(axis=1), labels.argmax(axis=1), -1)))
    folds: Ints = (np.argsort(order) % n_folds)[group_of]
    return folds


def label_segments(
    segments: Sequence[Tensor],
    given: Bools,
    groups: Ints,
    trusted: Bools | None = None,
    rejected: Bools | None = None,
) -> SegmentLabels:
    """Label each clip's (segments, components), from the (clips, labels) given and the groups.

    `trusted` marks given labels that are known to be right, and are always kept. `rejected` marks
    those that must give no positive. A label in both is trusted.
    """
    trusted = np.zeros_like(given) if trusted is None else given & trusted
    rejected = np.zeros_like(given) if rejected is None else given & rejected & ~trusted
    lengths = np.array([len(clip) for clip in segments])
    starts, clip_of = np.cumsum(lengths) - lengths, np.repeat(np.arange(len(given)), lengths)
    discriminant = _Discriminant(segments, given, groups, clip_of)
    # Labels come first in these, so that each is worked on alone, with no large temporary.
    scores = np.ones((given.shape[1], len(clip_of)), np.float32)
    targets = np.empty(scores.shape, np.int8)
    suspicion = np.where(given, 0.0, 1.0)
    for _ in range(_N_ROUNDS):
        for label, its in enumerate(scores):
            confidence = (1 - suspicion[:, label]) * ~rejected[:, label]
            its[:] = _positive_weights(its, confidence, lengths)
        discriminant.weights_to_scores(scores)
        for label, its in enumerate(scores):
            its -= quantile(its[~given[clip_of, label]], 0.5)
        peaks = np.maximum.reduceat(scores, starts, axis=1)
        noise = estimate_noise(peaks.T, given, groups, trusted)
        suspicion = noise.suspicion

    suspicion[rejected] = 1
    kept = given & ~rejected
    for label, its in enumerate(scores):
        if noise.judged[label]:
            spared = quantile(suspicion[kept[:, label], label], MIN_KEPT_SHARE)
            kept[:, label] &= suspicion[:, label] <= max(spared, max_suspicion(noise.noise_rate))
        of_peak, is_kept = _share_of_peak(its, lengths), kept[clip_of, label]
        high = of_peak > _POSITIVE_FROM
        clear = its > quantile(its[~given[clip_of, label]], _ABOVE_ABSENT)
        candidates = is_kept & high & (clear | (of_peak == 1))
        positive = _hysteresis(candidates, of_peak > _EVENT_FROM, clip_of)
        is_typical = peaks[label] > _STRAY_FROM * quantile(peaks[label, kept[:, label]], 0.5)
        may_hold = given[:, label] | (is_typical & (noise.odds[:, label] > _STRAY_ODDS))
        unknown = (
            _beside(positive, clip_of)
            | (is_kept & (of_peak > _UNKNOWN_FROM))
            | (may_hold[clip_of] & high)
        )
        targets[label] = np.select([positive, unknown], [POSITIVE, UNKNOWN], NEGATIVE)
    return SegmentLabels(
        np.split(targets.T, starts[1:]), np.split(scores.T, starts[1:]), suspicion, kept
    )


class _Discriminant:
    """Ridge regression on a label's weights. Only the targets change, so it is factorised once.

    It keeps no copy of the segments, and gathers those of one fold at a time.
    """

    def __init__(
        self, segments: Sequence[Tensor], given: Bools, groups: Ints, clip_of: Ints
    ) -> None:
        fold_of = assign_folds(given, groups, _N_FOLDS)
        self._folds = [
            (
                [segments[i] for i in np.flatnonzero(fold_of == k).tolist()],
                np.flatnonzero(fold_of[clip_of] == k),
            )
            for k in np.unique(fold_of)
        ]
        _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        weights = (sizes**-_GROUP_BALANCE)[group_of][clip_of]
        self._weights = torch.from_numpy(weights / weights.mean()).float()
        self._centre = torch.zeros(segments[0].shape[1])
        sums = [self._weights[rows] @ x for rows, x in self._centred()]
        self._centre = torch.stack(sums).sum(0) / len(clip_of)
        grams = torch.stack([x.T * self._weights[rows] @ x for rows, x in self._centred()])
        ridge = min(_RIDGE * (len(clip_of) / len(given)) ** 0.5, _MAX_RIDGE)
        penalty = ridge * torch.eye(len(self._centre))
        self._factors = torch.linalg.cholesky(grams.sum(0) - grams + penalty)

    def weights_to_scores(self, values: Floats) -> None:
        """Replace the (labels, segments) weights of the positives with out-of-fold scores.

        A label that lies wholly in one fold is scored in that fold.
        """
        by_fold = []
        for rows, x in self._centred():
            weights = torch.from_numpy(values[:, rows]).mul_(self._weights[rows])
            by_fold.append((weights @ x, weights.sum(1, keepdim=True)))
        sums, masses = (torch.stack(each) for each in zip(*by_fold, strict=True))
        elsewhere = masses.sum(0) - masses
        means = torch.where(elsewhere > 1e-3, (sums.sum(0) - sums) / elsewhere, sums / masses)
        directions = torch.cholesky_solve(means.nan_to_num(0).mT, self._factors)
        for (rows, x), direction in zip(self._centred(), directions, strict=True):
            values[:, rows] = (x @ direction).T.numpy()

    def _centred(self) -> Iterator[tuple[Ints, Tensor]]:
        for clips, rows in self._folds:
            yield rows, torch.cat(clips).float().sub_(self._centre)


def _pairs(frames: Tensor) -> Tensor:
    return frames if frames.shape[-2] == 1 else (frames[..., 1:, :] + frames[..., :-1, :]) / 2


def _positive_weights(scores: Floats, confidence: Doubles, lengths: Ints) -> Floats:
    """Each segment's weight as an example of one label, from the confidence in its clip's label.

    Without the balance, the clips in which nothing stands out would weigh the most.
    """
    weights = np.zeros_like(scores)
    if (has_label := confidence > 0).any():
        rows, lengths = np.repeat(has_label, lengths), lengths[has_label]
        ramp = np.interp(_share_of_peak(scores[rows], lengths), _WEIGHT_RAMP, (0, 1))
        totals = np.add.reduceat(ramp, np.cumsum(lengths) - lengths)
        weights[rows] = ramp * np.repeat(confidence[has_label] / totals**_CLIP_BALANCE, lengths)
    return weights


def _share_of_peak(scores: Floats, lengths: Ints) -> Floats:
    peaks = np.repeat(np.maximum.reduceat(scores, np.cumsum(lengths) - lengths), lengths)
    return np.where(scores == peaks, 1, scores / peaks.clip(min=1e-9))


def _hysteresis(flags: Bools, strong: Bools, clip_of: Ints) -> Bools:
    """The runs of flagged segments, each within a clip, that have a strong one."""
    rows = np.flatnonzero(flags)
    run_of = np.cumsum(np.diff(rows + clip_of[rows], prepend=-2) > 1)
    kept = np.zeros_like(flags)
    kept[rows] = np.isin(run_of, run_of[strong[rows]])
    return kept


def _beside(flags: Bools, clip_of: Ints) -> Bools:
    """The segments just before and after flagged ones, which overlap them by half."""
    same_clip = clip_of[1:] == clip_of[:-1]
    beside = np.zeros_like(flags)
    beside[1:] |= flags[:-1] & same_clip
    beside[:-1] |= flags[1:] & same_clip
    return beside
