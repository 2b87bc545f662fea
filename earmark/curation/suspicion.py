"""From how well a label fits a clip to the chance that it is wrong.

A wrong label fits no better than it fits the clips that do not carry it. So the labels that were
given are a mixture: a share that fits like those, and the rest, which fit better. In a dataset that
is clean, that share comes out near zero, and few labels are suspected however hard their clips.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import median_abs_deviation

from earmark.curation.jury import Flags
from earmark.curation.points import Floats, evenly

_RIVALRY = 0.4
_WRONG_SHARES = (0.001, 0.8)
_CLEAR = 4
_COMPARED = 100_000
_STEEPEST = 4  # In log odds for each deviation of the margins. Much steeper, and chances would tie.


def margins(fit: Floats, own: Flags) -> Floats:
    """(points, labels): each fit, less some of its best rival's. A clip's labels are no rivals."""
    padded = np.pad(fit, ((0, 0), (0, 1)))  # So that there is always a rival, and none below 0.
    second, best = np.partition(padded, -2)[:, -2:].T[..., None]
    rival = np.where(fit == best, second, best)
    rival[:, own] = padded[:, np.append(~own, True)].max(axis=1, keepdims=True)
    margin: Floats = fit - _RIVALRY * rival
    return margin


def chances(peaks: Floats, given: Flags, absent: Flags) -> tuple[NDArray[np.float64], float]:
    """The chance that each label would be wrong on each clip, and the share of `given` that are.

    All three are (clips, labels). Given labels outnumber absent ones at a margin z in the ratio
    wrong + exp(slope × z + shift), and the first term's part in that sum is the chance.
    """
    if not (given.any() and absent.any()):
        return np.zeros(peaks.shape), 0.0
    usual = [
        np.median(its[rows]) if rows.any() else 0
        for its, rows in zip(peaks.T, absent.T, strict=True)
    ]
    z = peaks.astype(float) - usual
    z /= z[absent].std() + 1e-3
    ours, others = z[given], z[absent][evenly(int(absent.sum()), _COMPARED)]

    wrong = _wrong_share(ours, others)

    def surprise(shape: NDArray[np.float64]) -> float:
        on_ours, on_others = (
            np.logaddexp(np.log(wrong), shape[0] * each + shape[1])
            + np.log(len(ours) / len(others))
            for each in (ours, others)
        )
        return float(np.logaddexp(0, -on_ours).sum() + np.logaddexp(0, on_others).sum()) / len(ours)

    slope, shift = minimize(surprise, (2, -2), bounds=((0.5, _STEEPEST), (-30, 5))).x
    return expit(np.log(wrong) - slope * z - shift), wrong


def _wrong_share(given: NDArray[np.float64], absent: NDArray[np.float64]) -> float:
    """Below some margin there is hardly a right label, and the wrong ones are as common as absent.

    The median absent margin is that low. Where right labels stand well clear, a higher one is too,
    and it counts more of the wrong ones.
    """
    spread = median_abs_deviation(given, scale="normal")
    line = max(np.median(absent), np.median(given) - _CLEAR * spread)
    return float(np.clip((given <= line).mean() / (absent <= line).mean(), *_WRONG_SHARES))
