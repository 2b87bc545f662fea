"""From how well a label fits a clip to the chance that it is wrong.

A wrong label fits no better than it fits the clips that do not carry it. So the labels that were
given are a mixture: a share that fits like those, and the rest, which fit better. In a dataset that
is clean, that share comes out near zero, and few labels are suspected however hard their clips.

The wrong ones are a mixture too. Where a label was swapped, a rival label fits the clip, and where
the sound is from outside the label set, none does. So rivals count as far as swaps are common.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize, minimize_scalar

from earmark.curation.jury import Flags, Ints
from earmark.curation.points import Floats, evenly

Doubles = NDArray[np.float64]

_WRONG_SHARES = (0.001, 0.8)
_SWAPPED_SHARES = (0.05, 0.95)
_LINE = 0.1  # Of the way from the usual absent fit to the usual given one.
_MOST_HIDDEN = 0.1
_COMPARED = 100_000
_STEEPEST = 4  # In log odds for each deviation of the fits. Much steeper, and chances would tie.
_HIGHEST_EVEN = 0.65  # Of a right label's usual fit. Few clips leave a gap where it could stray.
_STRONGEST_RIVAL = 10  # In odds. A clip may hold its own sound and a rival's.
_BETTER_FROM = 0.7  # The chance that a label was swapped for one rival, at which that is named.
_CERTAIN = 60  # In log odds.


@dataclass(frozen=True)
class Doubts:
    wrong_share: float
    chances: Doubles  # (clips, labels): that a label is wrong, where it was given.
    better: Ints  # (clips, labels): the label that should probably stand there, or −1.


@dataclass(frozen=True)
class _Sample:
    fits: Doubles
    weights: Doubles  # Their sum is 1.

    @classmethod
    def of(cls, fits: Doubles, among: Flags, says: Doubles) -> "_Sample":
        cells = np.flatnonzero(among)
        rows, columns = np.divmod(cells[evenly(len(cells), _COMPARED)], among.shape[1])
        return cls(fits[rows, columns], says[rows] / says[rows].sum())

    def share_below(self, line: float) -> float:
        return float(self.weights[self.fits <= line].sum())


def doubts(peaks: Floats, given: Flags, absent: Flags, groups: Ints) -> Doubts:
    """`peaks` is each label's best fit in each clip. Every group has the same say."""
    if not (given.any() and absent.any()):
        return Doubts(0.0, np.zeros(peaks.shape), np.full(peaks.shape, -1))
    fits, says = _standardised(peaks, absent), 1 / np.bincount(groups)[groups]
    ours, others = _Sample.of(fits, given, says), _Sample.of(fits, absent, says)
    wrong = _wrong_share(ours, others)
    slope, even = _calibration(ours, others, wrong, given.sum() / absent.sum())

    # How likely each fit is if the label's sound is there, against how likely if it is not.
    odds = np.exp(np.minimum(slope * (fits - even), _CERTAIN))
    rivals = odds * absent / np.maximum(absent.sum(axis=1, keepdims=True), 1)
    any_rival = rivals.sum(axis=1, keepdims=True)
    capped = any_rival / (1 + any_rival / _STRONGEST_RIVAL)
    rows = np.nonzero(given)[0]
    swapped = _swapped_share(odds[given], capped[rows, 0], says[rows], wrong)
    against = wrong * (1 - swapped + swapped * capped)
    chances = against / (against + (1 - wrong) * odds)

    best = rivals.argmax(axis=1, keepdims=True)
    if_wrong = swapped * rivals.max(axis=1, keepdims=True) / (1 - swapped + swapped * any_rival)
    is_better = (chances * if_wrong > _BETTER_FROM) & (np.take_along_axis(fits, best, 1) > fits)
    return Doubts(wrong, chances, np.where(is_better, best, -1))


def _standardised(peaks: Floats, absent: Flags) -> Doubles:
    """In deviations above each label's usual fit to the clips that do not carry it."""
    usual = [
        np.median(its[rows]) if rows.any() else 0
        for its, rows in zip(peaks.T, absent.T, strict=True)
    ]
    fits: Doubles = peaks.astype(float) - usual
    fits /= fits[absent].std() + 1e-3
    return fits


def _wrong_share(given: _Sample, absent: _Sample) -> float:
    """Below some fit there is hardly a right label, and the wrong ones are as common as absent.

    The further right labels stand clear, the higher that line may be, and the more it counts.
    """
    low, high = np.median(absent.fits), np.median(given.fits)
    line = low + _LINE * max(high - low, 0)
    return float(np.clip(given.share_below(line) / absent.share_below(line), *_WRONG_SHARES))


def _calibration(given: _Sample, absent: _Sample, wrong: float, ratio: float) -> Doubles:
    """The slope of the log odds, and the fit at which they are even, that tell given from absent.

    There are `ratio` given labels to an absent one. A swap hides its right label among the absent.
    """
    hidden = min(wrong * ratio, _MOST_HIDDEN)

    def log_density(there: float, log_odds: Doubles) -> Doubles:
        density: Doubles = np.logaddexp(np.log(1 - there), np.log(there) + log_odds)
        return density

    def surprise(shape: Doubles) -> float:
        ours, others = (
            np.log(ratio) + log_density(1 - wrong, log_odds) - log_density(hidden, log_odds)
            for log_odds in (shape[0] * (each.fits - shape[1]) for each in (given, absent))
        )
        missed = given.weights @ np.logaddexp(0, -ours)
        return float(missed + absent.weights @ np.logaddexp(0, others) / ratio)

    usual_right = max(np.quantile(given.fits, (1 + wrong) / 2), 0)
    bounds = (0.5, _STEEPEST), (0, _HIGHEST_EVEN * usual_right)
    shape: Doubles = minimize(surprise, (2, usual_right / 2), bounds=bounds).x
    return shape


def _swapped_share(own: Doubles, rivals: Doubles, says: Doubles, wrong: float) -> float:
    """Of the wrong labels: the share under which the given labels' odds are likeliest."""

    def surprise(swapped: float) -> float:
        return float(-says @ np.log((1 - wrong) * own + wrong * (1 - swapped + swapped * rivals)))

    return float(minimize_scalar(surprise, bounds=_SWAPPED_SHARES).x)
