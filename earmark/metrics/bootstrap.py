"""Confidence intervals for mAP by the paired cluster bootstrap.

Groups are resampled, not clips, because the clips of one recording are not independent.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from earmark.workspace.schemas.runs import ComparisonOutcome

N_RESAMPLES = 2000
SEED = 0
MIN_GROUPS = 10  # Resampling fewer gives intervals that are far too narrow.
_TOLERANCE = 1e-9

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class BootstrapEstimate:
    """A statistic, and its value in each resample. Subtracting two gives the paired difference."""

    value: float
    resampled: Floats

    def __sub__(self, other: "BootstrapEstimate") -> "BootstrapEstimate":
        return BootstrapEstimate(self.value - other.value, self.resampled - other.resampled)

    @property
    def interval(self) -> tuple[float | None, float | None]:
        """The 95 % percentile interval, or `None`s if there were too few groups to resample."""
        if not len(self.resampled):
            return None, None
        low, high = np.quantile(self.resampled, [0.025, 0.975])
        return float(low), float(high)

    @property
    def outcome(self) -> ComparisonOutcome:
        """For a difference: whether its interval excludes zero, and on which side."""
        low, high = self.interval
        if low is not None and low > _TOLERANCE:
            return "better"
        return "worse" if high is not None and high < -_TOLERANCE else "cannot tell yet"


def paired_bootstrap_map(
    targets: NDArray[np.bool_], scores: Sequence[Floats], groups: Sequence[str]
) -> list[BootstrapEstimate]:
    """The mAP of each (clips, labels) array of scores, all over the same resamples."""
    names, group_index = np.unique(groups, return_inverse=True)
    n = len(names)
    positive_groups = np.unique(group_index[targets.any(axis=1)])
    n_resamples = N_RESAMPLES if len(positive_groups) >= MIN_GROUPS else 0
    draws = np.random.default_rng(SEED).multinomial(n, np.full(n, 1 / n), n_resamples)
    counts = np.column_stack([np.ones(n), draws.T])  # The first column is the original sample.
    maps = [weighted_map(targets, of_model, group_index, counts) for of_model in scores]
    return [BootstrapEstimate(float(each[0]), each[1:][~np.isnan(each[1:])]) for each in maps]


def weighted_map(
    targets: NDArray[np.bool_], scores: Floats, group_index: NDArray[np.intp], counts: Floats
) -> Floats:
    """The mAP of each resample, over the labels that have a positive in it, or NaN if none has.

    `counts` is (groups, resamples): how many times each group was drawn.
    """
    from scipy import sparse  # Slow to import, and reports only want this module's constants.

    ap_sum, n_labels = np.zeros(counts.shape[1]), np.zeros(counts.shape[1])
    for column in np.flatnonzero(targets.any(axis=0)):
        positive, negated = targets[:, column], -scores[:, column]
        # AP needs the precision only at the positives' scores, so clips are binned between those.
        edges = np.unique(negated[positive])
        bin_index = np.searchsorted(edges, negated)
        hits, retrieved = (
            sparse.csr_array(
                (np.ones(mask.sum()), (bin_index[mask], group_index[mask])),
                (len(edges), len(counts)),
            )
            @ counts
            for mask in (positive, bin_index < len(edges))
        )
        precision = hits.cumsum(axis=0) / np.maximum(retrieved.cumsum(axis=0), 1)
        n_positives = hits.sum(axis=0)
        ap_sum += (hits * precision).sum(axis=0) / np.maximum(n_positives, 1)
        n_labels += n_positives > 0
    return ap_sum / np.where(n_labels > 0, n_labels, np.nan)
