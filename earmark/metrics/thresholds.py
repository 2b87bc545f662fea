"""Choosing each label's detection threshold, on validation clips and from a user's answers."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

DEFAULT_THRESHOLD = 0.5
WINDOW_S = 5  # At most one false alarm is counted in a window of this length.
FALSE_ALARMS_PER_HOUR = 1
_PRIOR_CLIPS = 20  # The weight of the mean threshold in shrinkage, as a number of clips.
_OUTLIER_RATE = 0.1  # The share of background clips assumed to hold some label's sound.
_SHIFTS = np.linspace(-3, 6, 91)  # Of a threshold by answers, in logits.
_SOFTNESS = 0.5  # An answer one logit on its right side is an eighth of an error.
_FINE_TUNED_SHIFT = -0.5  # Learning a label from answers lowers its logits on other audio.
_SHIFT_COST = {True: 1.0, False: 0.05}  # In errors for each squared logit, by `is_fine_tuned`.

Floats = NDArray[np.float64]


def choose_thresholds(targets: NDArray[np.bool_], window_scores: Sequence[Floats]) -> Floats:
    """Each label's best-F1 threshold, shrunk towards the mean and adjusted for false alarms.

    `window_scores` has a (windows, labels) array for each clip: the maximum in every `WINDOW_S`.

    A clip's maximum overstates the score of a single event. So if there are background clips, only
    their false alarms can raise a threshold above 0.5, and never so far that it rejects more than
    half of the positive clips that it had accepted.
    """
    peaks = np.array([clip.max(axis=0) for clip in window_scores])
    best_f1 = np.array([*map(best_f1_threshold, targets.T, peaks.T)])
    thresholds = _shrink(best_f1, targets.sum(axis=0))
    background = [clip for clip, row in zip(window_scores, targets, strict=True) if not row.any()]
    if background:
        thresholds = thresholds.clip(max=DEFAULT_THRESHOLD)
        for label, needed in enumerate(_thresholds_at_false_alarm_rate(background)):
            accepted = peaks[targets[:, label] & (peaks[:, label] >= thresholds[label]), label]
            ceiling = np.median(accepted) if len(accepted) else 1
            thresholds[label] = max(thresholds[label], min(needed, ceiling))
    return thresholds


def follow_answers(
    thresholds: Floats,
    labels: NDArray[np.int64],
    correct: NDArray[np.bool_],
    scores: Floats,
    is_fine_tuned: bool,
) -> Floats:
    """Move each label's threshold to where it gets the fewest answers wrong, with a ridge penalty.

    The three arrays have a value for each answer. A fine-tuned model has already learnt them, so
    its threshold moves less, and only if answers of both kinds hold it from both sides.
    """
    moved = logit(thresholds.clip(1e-12, 1 - 1e-12))
    for label in np.unique(labels):
        its = labels == label
        if is_fine_tuned and correct[its].any():
            moved[label] += _FINE_TUNED_SHIFT
        if not is_fine_tuned or len(set(correct[its])) == 2:
            margins = logit(scores[its].clip(1e-12, 1 - 1e-12)) - moved[label] - _SHIFTS[:, None]
            errors = expit(np.where(correct[its], -margins, margins) / _SOFTNESS).sum(axis=1)
            moved[label] += _SHIFTS[(errors + _SHIFT_COST[is_fine_tuned] * _SHIFTS**2).argmin()]
    followed: Floats = np.where(np.isin(np.arange(len(moved)), labels), expit(moved), thresholds)
    return followed


def best_f1_threshold(positive: NDArray[np.bool_], peaks: Floats) -> float:
    """The threshold with the best clip-level F1, given each clip's highest segment score.

    It lies halfway between the lowest peak that it accepts and the next one down, since any
    value in that gap does equally well on these clips.
    """
    if positive.all() or not positive.any():
        return DEFAULT_THRESHOLD
    order = np.argsort(-peaks)
    ranked = np.append(peaks[order], 0.0)
    f1 = 2 * np.cumsum(positive[order]) / (np.arange(1, len(peaks) + 1) + positive.sum())
    f1[ranked[:-1] == ranked[1:]] = -1  # No threshold can separate tied scores.
    last = int(f1.argmax())
    return float(ranked[last] + ranked[last + 1]) / 2


def _shrink(thresholds: Floats, n_positives: NDArray[np.int64]) -> Floats:
    """Shrink towards the labels' mean, in logits. A threshold from few positives is very noisy."""
    logits = logit(thresholds.clip(1e-12, 1 - 1e-12))
    mean = np.average(logits, weights=n_positives > 0)
    shrunk: Floats = expit(
        (n_positives * logits + _PRIOR_CLIPS * mean) / (n_positives + _PRIOR_CLIPS)
    )
    return shrunk


def _thresholds_at_false_alarm_rate(background: Sequence[Floats]) -> Floats:
    """For each label, the lowest threshold that gives at most `FALSE_ALARMS_PER_HOUR`.

    Some background clips do hold a label's sound, so the highest-scoring are ignored as outliers.
    """
    peaks, levels = np.array([clip.max(axis=0) for clip in background]), []
    n_outliers = min(math.ceil(_OUTLIER_RATE * len(peaks) / peaks.shape[1]), len(peaks) // 5)
    for label, label_peaks in enumerate(peaks.T):
        inliers = np.argsort(-label_peaks)[n_outliers:]
        scores = np.sort(np.concatenate([background[clip][:, label] for clip in inliers]))
        levels.append(scores[-1 - int(FALSE_ALARMS_PER_HOUR * len(scores) * WINDOW_S / 3600)])
    return np.nextafter(levels, 1)
