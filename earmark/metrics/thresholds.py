"""Choosing the score above which a label counts as heard."""

import numpy as np
from numpy.typing import NDArray

FALLBACK = 0.5


def best_threshold(positive: NDArray[np.bool_], peaks: NDArray[np.float64]) -> float:
    """The threshold with the best F1 on clips, each represented by its best segment.

    It lies halfway between the lowest peak that it accepts and the next one down, since any
    value in that gap does equally well on these clips.
    """
    if positive.all() or not positive.any():
        return FALLBACK
    order = np.argsort(-peaks)
    ranked = np.append(peaks[order], 0.0)
    f1 = 2 * np.cumsum(positive[order]) / (np.arange(1, len(peaks) + 1) + positive.sum())
    f1[ranked[:-1] == ranked[1:]] = -1  # No threshold parts equal scores.
    last = int(f1.argmax())
    return float(ranked[last] + ranked[last + 1]) / 2
