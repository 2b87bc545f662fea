"""Paired intervals for MAP. Groups are resampled whole, since their clips share a recording."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from earmark.workspace.rows.comparisons import Verdict

RESAMPLES = 2000
SEED = 0
FEWEST_GROUPS = 10  # Resampling fewer gives intervals that are far too narrow.
_ROUNDING = 1e-9

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    """A figure, and what it came to in each resample. The difference of two is paired."""

    value: float
    resampled: Floats

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.resampled - other.resampled)

    @property
    def interval(self) -> tuple[float | None, float | None]:
        """The middle 95 % of the resamples."""
        if not len(self.resampled):
            return None, None
        low, high = np.quantile(self.resampled, [0.025, 0.975])
        return float(low), float(high)

    @property
    def verdict(self) -> Verdict:
        """Of a difference: whether its interval lies to one side of zero."""
        low, high = self.interval
        if low is not None and low > _ROUNDING:
            return "better"
        return "worse" if high is not None and high < -_ROUNDING else "cannot tell yet"


def paired_maps(
    targets: NDArray[np.bool_], scores: Sequence[Floats], groups: Sequence[str]
) -> list[Estimate]:
    """The MAP of each (clips, labels) array of scores, all over the same resamples."""
    names, group_of = np.unique(groups, return_inverse=True)
    n = len(names)
    has_a_positive = np.unique(group_of[targets.any(axis=1)])
    resamples = RESAMPLES if len(has_a_positive) >= FEWEST_GROUPS else 0
    draws = np.random.default_rng(SEED).multinomial(n, np.full(n, 1 / n), resamples)
    counts = np.column_stack([np.ones(n), draws.T])
    maps = [weighted_maps(targets, each, group_of, counts) for each in scores]
    return [Estimate(float(each[0]), each[1:][~np.isnan(each[1:])]) for each in maps]


def weighted_maps(
    targets: NDArray[np.bool_], scores: Floats, group_of: NDArray[np.intp], counts: Floats
) -> Floats:
    """The MAP for each column of (groups, resamples) counts, over the labels with a positive."""
    total, labels = np.zeros(counts.shape[1]), np.zeros(counts.shape[1])
    for column in np.flatnonzero(targets.any(axis=0)):
        positive, falling = targets[:, column], -scores[:, column]
        # Precision matters only at a positive clip's score, so clips are summed between those.
        steps = np.unique(falling[positive])
        step_of = np.searchsorted(steps, falling)
        found, taken = (
            sparse.csr_array(
                (np.ones(chosen.sum()), (step_of[chosen], group_of[chosen])),
                (len(steps), len(counts)),
            )
            @ counts
            for chosen in (positive, step_of < len(steps))
        )
        precision = found.cumsum(axis=0) / np.maximum(taken.cumsum(axis=0), 1)
        positives = found.sum(axis=0)
        total += (found * precision).sum(axis=0) / np.maximum(positives, 1)
        labels += positives > 0
    return total / np.where(labels > 0, labels, np.nan)
