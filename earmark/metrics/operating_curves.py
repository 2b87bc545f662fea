"""What a detector finds, and how often it is wrong, at each threshold. From out-of-fold logits.

All labels share one threshold. That finds more events than giving each label an equal share of the
false alarms, and a few hours of audio cannot place a threshold for each label.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Floats = NDArray[np.floating]

LOGITS = np.linspace(-3, 9, 121)
"""The thresholds that can be chosen. Stored curves have a value for each."""

_ALARM_S = 2  # Peaks within this time of each other are one alarm.
_TAIL_PEAKS = 30
_MAX_STRAY_SHARE = 0.02


@dataclass(frozen=True)
class OperatingCurve:
    """For one label, at each of `LOGITS`."""

    recall: tuple[float, ...]  # The share of its believed clips in which it is found.
    false_alarms_per_hour: tuple[float, ...]
    positive_groups: int  # The separate recordings behind the first.
    negative_hours: float  # The audio behind the second.

    @classmethod
    def measure(
        cls, peaks: Floats, n_groups: int, absent: Sequence[Floats], segments_per_s: float
    ) -> "OperatingCurve":
        """From its highest logit in each believed clip, and the logits of the clips without it."""
        absent = _without_strays(absent, float(np.median(peaks)) if len(peaks) else math.inf)
        hours = sum(map(len, absent)) / segments_per_s / 3600
        recall = (peaks[:, None] >= LOGITS).sum(axis=0) / max(len(peaks), 1)
        rates = _count_alarms(absent, round(_ALARM_S * segments_per_s)) / max(hours, 1e-9)
        return cls(tuple(recall.round(3).tolist()), tuple(rates.round(3).tolist()), n_groups, hours)


def index_for(curves: Sequence[OperatingCurve], false_alarms_per_hour: float) -> int:
    """Of the lowest of `LOGITS` at which all the labels together keep to that rate."""
    rates = np.sum([curve.false_alarms_per_hour for curve in curves], axis=0)
    too_low = rates > false_alarms_per_hour
    if not all(curve.negative_hours for curve in curves):  # No rate is known, so 0.5 at least.
        too_low |= LOGITS < 0
    return min(int(too_low.sum()), len(LOGITS) - 1)


def threshold_at(index: int) -> float:
    """As a score from 0 to 1."""
    return 1 / (1 + math.exp(-LOGITS[index]))


def shifted(threshold: float, logits: float) -> float:
    """A threshold from 0 to 1, raised by so many logits."""
    return threshold / (threshold + (1 - threshold) * math.exp(-logits))


def _without_strays(clips: Sequence[Floats], usual_peak: float) -> list[Floats]:
    """A few clips hold the sound unlabelled. They score as high as its own clips usually do."""
    ranked = sorted(clips, key=lambda clip: -clip.max())
    candidates = ranked[: int(_MAX_STRAY_SHARE * len(ranked))]
    return ranked[sum(clip.max() > usual_peak for clip in candidates) :]


def _count_alarms(clips: Sequence[Floats], reach: int) -> Floats:
    """How many local maxima reach each of `LOGITS`.

    The highest are too few to count, so they are fitted by an exponential tail (peaks over
    threshold).
    """
    maxima = [
        clip[clip == sliding_window_view(np.pad(clip, reach, "edge"), 2 * reach + 1).max(axis=1)]
        for clip in clips
    ]
    peaks = np.sort(np.concatenate([[], *maxima]))[::-1]
    counts = np.searchsorted(-peaks, -LOGITS, side="right").astype(float)
    if (n_tail := min(_TAIL_PEAKS, len(peaks) // 4)) < 2:
        return counts
    scale = max((peaks[:n_tail] - peaks[n_tail]).mean(), 1e-3)
    excess = LOGITS - peaks[n_tail]
    return np.where(excess > 0, n_tail * np.exp(-excess.clip(min=0) / scale), counts)
