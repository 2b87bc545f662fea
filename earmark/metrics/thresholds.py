"""Choosing the score above which a label counts as heard."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

EVEN_ODDS = 0.5
STRETCH_S = 5
ALARMS_PER_HOUR = 1
_PRIOR_CLIPS = 20
_STRAY_SHARE = 0.1

Floats = NDArray[np.float64]


def choose(targets: NDArray[np.bool_], stretches: Sequence[Floats]) -> Floats:
    """For each label. A clip is given as (stretches, labels): the best score of each `STRETCH_S`.

    A clip's best score overstates a single event's. So where there is background, that alone may
    take a threshold above one half, and never past half of the clips that it had accepted.
    """
    peaks = np.array([clip.max(axis=0) for clip in stretches])
    chosen = _steadied(np.array([*map(best_threshold, targets.T, peaks.T)]), targets.sum(axis=0))
    if background := [clip for clip, its in zip(stretches, targets, strict=True) if not its.any()]:
        chosen = chosen.clip(max=EVEN_ODDS)
        for label, quiet in enumerate(_quiet_levels(background)):
            found = peaks[targets[:, label] & (peaks[:, label] >= chosen[label]), label]
            chosen[label] = max(chosen[label], min(quiet, np.median(found) if len(found) else 1))
    return chosen


def best_threshold(positive: NDArray[np.bool_], peaks: Floats) -> float:
    """The threshold with the best F1 on clips, each represented by its best segment.

    It lies halfway between the lowest peak that it accepts and the next one down, since any
    value in that gap does equally well on these clips.
    """
    if positive.all() or not positive.any():
        return EVEN_ODDS
    order = np.argsort(-peaks)
    ranked = np.append(peaks[order], 0.0)
    f1 = 2 * np.cumsum(positive[order]) / (np.arange(1, len(peaks) + 1) + positive.sum())
    f1[ranked[:-1] == ranked[1:]] = -1  # No threshold parts equal scores.
    last = int(f1.argmax())
    return float(ranked[last] + ranked[last + 1]) / 2


def _steadied(thresholds: Floats, clips: NDArray[np.int64]) -> Floats:
    """A few clips place a threshold almost by chance, so it leans towards the other labels'."""
    odds = logit(thresholds.clip(1e-12, 1 - 1e-12))
    usual = np.average(odds, weights=clips > 0)
    steadied: Floats = expit((clips * odds + _PRIOR_CLIPS * usual) / (clips + _PRIOR_CLIPS))
    return steadied


def _quiet_levels(background: Sequence[Floats]) -> Floats:
    """For each label, the lowest threshold that keeps to `ALARMS_PER_HOUR`.

    Some background does hold a label's sound, so the clips that score highest are excused.
    """
    peaks, levels = np.array([clip.max(axis=0) for clip in background]), []
    strays = min(math.ceil(_STRAY_SHARE * len(peaks) / peaks.shape[1]), len(peaks) // 5)
    for label, its_peaks in enumerate(peaks.T):
        counted = np.argsort(-its_peaks)[strays:]
        scores = np.sort(np.concatenate([background[clip][:, label] for clip in counted]))
        levels.append(scores[-1 - int(ALARMS_PER_HOUR * len(scores) * STRETCH_S / 3600)])
    return np.nextafter(levels, 1)
