"""A mixture model of label noise: from clips' out-of-fold scores to the chance of a wrong label.

A wrong label scores as that label does on the clips without it, and a right one scores higher. The
weight of the first component is the noise rate. On a clean dataset it is near zero, so few labels
are suspected however hard their clips are. Another label that scores high adds to the suspicion.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Bools = NDArray[np.bool_]
Ints = NDArray[np.int64]

MIN_GROUPS = 4  # With fewer, a right label has too few other examples to be recognised by.
MAX_SUSPICION = 0.5
MIN_NOISE_RATE = 0.05  # Below it, this model's own mistakes would outnumber the wrong labels.
MIN_KEPT_SHARE = 0.25  # Of each label's clips, however noisy it looks.

_NOISE_RATE_BOUNDS = (0.001, 0.8)
_STOREY_LAMBDA = 0.3  # Hardly any right label has a larger p-value.
_RIGHT_SHAPE = 0.22  # The p-values of right labels are taken to be Beta(this, 1).
_TAIL = 0.9  # The null's exponential tail is fitted through its median and this quantile.
_MIN_SPREAD = 0.25  # Of the way from the null to the given labels. A smaller rise means little.
_SWAP_RATE = 0.9  # How far a wrong label is expected to come with another that fits.
_MAX_COMPETING_ODDS = 30  # A clip may hold both its own sound and another label's.
_MAX_SURPRISAL = 50
_EM_STEPS = 30
_MAX_CALIBRATION_GAIN = 4
_MIN_NULL_WEIGHT = 0.01


@dataclass(frozen=True)
class NoiseEstimate:
    noise_rate: float
    judged: Bools  # (labels,): whether enough groups have the label, and enough do not.
    odds: Floats  # (clips, labels): the likelihood ratio of the sound present, against absent.
    suspicion: Doubles  # (clips, labels): the chance that a label is wrong. 1 where not given.


def max_suspicion(noise_rate: float) -> float:
    """Above it a label is taken to be wrong, unless it is among the best of its kind."""
    return MAX_SUSPICION if noise_rate >= MIN_NOISE_RATE else 1.0


def estimate_noise(peaks: Floats, given: Bools, groups: Ints, trusted: Bools) -> NoiseEstimate:
    """From each clip's highest score for each label. All but `groups` are (clips, labels).

    A label that cannot be judged gets the noise rate as its suspicion, and a trusted one gets 0.
    """
    judged = np.array(
        [min(len(np.unique(groups[rows])) for rows in (its, ~its)) >= MIN_GROUPS for its in given.T]
    )
    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    (rows, columns), absent = np.nonzero(given), ~given & judged
    weights = (judged[columns] & ~trusted[given]) / sizes[group_of[rows]]  # A group counts once.
    usual = np.array([quantile(its[has], 0.5) for its, has in zip(peaks.T, given.T, strict=True)])
    null_weights = np.ones(len(given))
    for _ in range(2):
        medians, cutoffs, tails = _null_quantiles(peaks, absent, null_weights)
        spreads = np.maximum(tails - medians, _MIN_SPREAD * (usual - medians), dtype=np.float32)
        odds = _likelihood_ratios(peaks, medians, spreads, judged)
        of_swap = _swap_evidence(odds, absent)[rows]
        evidence = of_swap / odds[given]
        noise_rate = _noise_rate(evidence, peaks[given] < cutoffs[columns], weights)
        # A swapped clip holds the sound of a label that it lacks, so it leaves the second null.
        is_swapped = _posterior(evidence, noise_rate) * (of_swap > 1) * ~trusted[given]
        null_weights[rows] = np.maximum(1 - is_swapped, _MIN_NULL_WEIGHT)

    suspicion = np.ones(given.shape)
    suspicion[given] = np.where(
        judged[columns], _calibrated(evidence, noise_rate, weights), noise_rate
    )
    suspicion[trusted] = 0
    return NoiseEstimate(noise_rate, judged, odds, suspicion)


def _swap_evidence(odds: Floats, absent: Bools) -> Doubles:
    """For each clip, how much likelier its other labels' scores are if its own label is wrong."""
    competing = odds.sum(axis=1, where=absent, dtype=float) / absent.sum(axis=1).clip(min=1)
    capped = competing / (1 + competing / _MAX_COMPETING_ODDS)
    return np.where(absent.any(axis=1), 1 - _SWAP_RATE + _SWAP_RATE * capped, 1)


def _noise_rate(evidence: Doubles, is_low: Bools, weights: Doubles) -> float:
    """The larger of two estimates. `evidence` is each label's likelihood ratio, wrong to right.

    Storey's counts the labels that score low, as p-values of wrong ones are uniform. The maximum
    likelihood, by expectation-maximisation, also counts those that a competing label outscores.
    """
    if not weights.any():
        return 0.0
    storey, likeliest = np.average(is_low, weights=weights) / (1 - _STOREY_LAMBDA), 0.5
    for _ in range(_EM_STEPS):
        likeliest = float(np.average(_posterior(evidence, likeliest), weights=weights))
    return float(np.clip(max(storey, likeliest), *_NOISE_RATE_BOUNDS))


def _posterior(evidence: Doubles, noise_rate: float) -> Doubles:
    return noise_rate * evidence / (noise_rate * evidence + 1 - noise_rate)


def _calibrated(evidence: Doubles, noise_rate: float, weights: Doubles) -> Doubles:
    """The posterior, raised towards a mean of the noise rate.

    Where wrong labels are not swaps, the lack of a competing label has wrongly counted for them.
    """
    for gain in np.geomspace(1, _MAX_CALIBRATION_GAIN, 20):
        posterior = _posterior(gain * evidence, noise_rate)
        if weights @ posterior >= noise_rate * weights.sum():
            break
    return posterior


def _null_quantiles(peaks: Floats, absent: Bools, weights: Doubles) -> Floats:
    """(3, labels): weighted quantiles of each label's peaks on the clips without it."""
    found = np.zeros((3, peaks.shape[1]), np.float32)
    for label in np.flatnonzero(absent.any(axis=0)):
        null, its = peaks[absent[:, label], label], weights[absent[:, label]]
        order = np.argsort(null)
        shares = (np.cumsum(its[order]) - its[order] / 2) / its.sum()
        found[:, label] = np.interp((0.5, 1 - _STOREY_LAMBDA, _TAIL), shares, null[order])
    return found


def _likelihood_ratios(peaks: Floats, medians: Floats, spreads: Floats, judged: Bools) -> Floats:
    """From p-values under an exponential tail, or 1 for a label that is not judged.

    Ranks would not do: the top ones go to the clips that hold the sound without having the label.
    """
    if not judged.any():
        return np.ones_like(peaks)
    # One label's spread is noisy, so it is shrunk towards those of the others.
    spreads = np.sqrt(spreads * spreads[judged].mean()).clip(min=1e-12)
    surprisal = peaks - medians  # It becomes −log p.
    surprisal *= np.log(0.5 / (1 - _TAIL)) / spreads
    surprisal += np.log(2)
    np.clip(surprisal, 0, _MAX_SURPRISAL, out=surprisal)
    odds: Floats = np.exp((1 - _RIGHT_SHAPE) * surprisal, dtype=np.float32)
    odds *= _RIGHT_SHAPE
    odds[:, ~judged] = 1
    return odds


def quantile(values: Floats | Doubles, share: float) -> float:
    """0 if there are no values."""
    return float(np.quantile(values, share)) if len(values) else 0.0
