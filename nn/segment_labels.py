"""Segment labels from noisy clip labels, by multiple-instance learning.

Every segment is scored by a linear discriminant that never saw its group. A clip's label is
believed if its best segment stands above those of the clips without that label. The segments
near that peak are the next round's positives.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from .clips import Clips

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Bools = NDArray[np.bool_]
Ints = NDArray[np.int64]

POSITIVE, NEGATIVE, UNKNOWN = 1, 0, -1
MAX_SUSPICION = 0.3
COMPONENTS = 384

_PCA_SAMPLES = 4000
_MIN_STD = 1e-3
_WHITENING = 0.4  # At 0 the top components dominate. At 1, noise weighs as much as they.
_N_FOLDS, _N_ROUNDS, _RIDGE = 10, 5, 10.0
_POSITIVE_FROM, _UNKNOWN_FROM = 0.5, 0.3  # Of the clip's peak score.
_ABOVE_ABSENT = 0.99  # The quantile of other clips' segments that a positive must exceed.
_ALWAYS_KEPT = 0.25  # Of each label's clips, so that no label is left without examples.
_STRAY_BELOW = 0.01  # The p-value at which a clip may hold a sound that it is not labelled with.
_RIGHT_SHAPE = 0.15  # The p-values of right labels are taken to be Beta(this, 1).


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
    discriminant = _Discriminant(segments, assign_folds(given, groups, _N_FOLDS)[clip_of])
    # Labels come first in these, so that each is worked on alone, with no large temporary.
    scores = np.empty((given.shape[1], len(clip_of)), np.float32)
    targets = np.empty(scores.shape, np.int8)
    p_values, suspicion = np.empty(given.shape), np.where(given & ~rejected, 0.0, 1.0)
    for round_ in range(_N_ROUNDS):
        for label, its in enumerate(scores):
            weights = (1 - suspicion[:, label])[clip_of]
            if round_:
                weights *= _share_of_peak(its, starts, clip_of) > _POSITIVE_FROM
            its[:] = weights
        discriminant.weights_to_scores(scores)
        for label, its in enumerate(scores):
            absent = ~given[:, label]
            its -= _quantile(its[absent[clip_of]], 0.5)
            p_values[:, label] = _p_values(np.maximum.reduceat(its, starts), absent)
        suspicion = _suspicion(p_values, given, given & ~trusted)
        suspicion[trusted], suspicion[rejected] = 0, 1

    kept = given & ~rejected
    for label, its in enumerate(scores):
        limit = _quantile(suspicion[kept[:, label] & ~trusted[:, label], label], _ALWAYS_KEPT)
        kept[:, label] &= suspicion[:, label] <= max(limit, MAX_SUSPICION)
        of_peak, is_kept = _share_of_peak(its, starts, clip_of), kept[clip_of, label]
        high = of_peak > _POSITIVE_FROM
        clear = its > _quantile(its[~given[clip_of, label]], _ABOVE_ABSENT)
        positive = is_kept & high & (clear | (of_peak == 1))
        may_hold = given[:, label] | (p_values[:, label] < _STRAY_BELOW)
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
    """Ridge regression on a label's weights. Only the targets change, so it is factorised once."""

    def __init__(self, segments: Sequence[Tensor], fold_of: Ints) -> None:
        self._rows = [np.flatnonzero(fold_of == fold) for fold in np.unique(fold_of)]
        first_rows = np.cumsum([0, *(len(clip) for clip in segments[:-1])])
        self._points = [
            torch.cat([segments[i] for i in np.flatnonzero(fold_of[first_rows] == fold)]).float()
            for fold in np.unique(fold_of)
        ]
        centre = torch.stack([x.sum(0) for x in self._points]).sum(0) / len(fold_of)
        for x in self._points:
            x.sub_(centre)
        grams = torch.stack([x.T @ x for x in self._points])
        self._factors = torch.linalg.cholesky(
            grams.sum(0) - grams + _RIDGE * torch.eye(len(centre))
        )

    def weights_to_scores(self, values: Floats) -> None:
        """Replace the (labels, segments) weights of the positives with out-of-fold scores.

        A label that lies wholly in one fold is scored in that fold.
        """
        by_fold = []
        for rows, x in zip(self._rows, self._points, strict=True):
            weights = torch.from_numpy(values[:, rows])
            by_fold.append((weights @ x, weights.sum(1, keepdim=True)))
        sums, masses = (torch.stack(each) for each in zip(*by_fold, strict=True))
        elsewhere = masses.sum(0) - masses
        means = torch.where(elsewhere > 1e-3, (sums.sum(0) - sums) / elsewhere, sums / masses)
        directions = torch.cholesky_solve(means.nan_to_num(0).mT, self._factors)
        for rows, x, direction in zip(self._rows, self._points, directions, strict=True):
            values[:, rows] = (x @ direction).T.numpy()


def _pairs(frames: Tensor) -> Tensor:
    return frames if frames.shape[-2] == 1 else (frames[..., 1:, :] + frames[..., :-1, :]) / 2


def _share_of_peak(scores: Floats, starts: Ints, clip_of: Ints) -> Floats:
    peaks = np.maximum.reduceat(scores, starts)[clip_of]
    return np.where(scores == peaks, 1, scores / peaks.clip(min=1e-9))


def _p_values(peaks: Floats, absent: Bools) -> Doubles:
    """For each clip, the share of the clips without the label that peak at least as high."""
    null = np.sort(peaks[absent])
    return 1 - (np.searchsorted(null, peaks) + 0.5) / (len(null) + 1)


def _suspicion(p_values: Doubles, given: Bools, unverified: Bools) -> Doubles:
    """The local false discovery rate, with Storey's estimate of the share of wrong labels.

    Wrong labels have uniform p-values, so a clean dataset has few suspects however hard its clips.
    """
    judged = p_values[unverified & ~given.all(axis=0)]
    wrong = np.clip((judged > 0.3).sum() / max(len(judged), 1) / 0.7, 0.001, 0.8)
    right = (1 - wrong) * _RIGHT_SHAPE * p_values[given] ** (_RIGHT_SHAPE - 1)
    suspicion = np.ones(given.shape)
    suspicion[given] = wrong / (wrong + right)
    return suspicion


def _quantile(values: Floats | Doubles, share: float) -> float:
    return float(np.quantile(values, share)) if len(values) else 0.0


def _beside(flags: Bools, clip_of: Ints) -> Bools:
    """The segments just before and after flagged ones, which overlap them by half."""
    same_clip = clip_of[1:] == clip_of[:-1]
    beside = np.zeros_like(flags)
    beside[1:] |= flags[:-1] & same_clip
    beside[:-1] |= flags[1:] & same_clip
    return beside
