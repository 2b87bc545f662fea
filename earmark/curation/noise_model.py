"""A mixture model of label noise: from out-of-fold scores to the probability that a label is wrong.

A wrong label scores like that label does on the clips that do not carry it. So the given labels'
scores are a mixture of those and of the correct ones, which are higher. The weight of the first
component is the noise rate. On a clean dataset it comes out near zero, so few labels are flagged
however hard their clips are.

The wrong labels are a mixture too. Under closed-set noise (a swap) a competing label scores high,
and under open-set noise none does. So competing labels count as far as swaps are common.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize, minimize_scalar

from earmark.curation.embeddings import Bools, Floats, Ints, evenly_spaced

Doubles = NDArray[np.float64]

_NOISE_RATE_BOUNDS = (0.001, 0.8)
_SWAP_RATE_BOUNDS = (0.05, 0.95)
_TAIL_CUTOFF = 0.1  # Of the way from the absent labels' median score to the given labels'.
_MAX_MISSING_RATE = 0.1  # Of absent labels whose sound is in fact present.
_MAX_SAMPLES = 100_000
_MAX_SLOPE = 4  # Log odds per standard deviation. If much steeper, probabilities would tie.
_MAX_BOUNDARY = 0.65  # Of a correct label's median score. Small datasets barely constrain it.
_MAX_COMPETING_ODDS = 10  # A clip may hold both its own sound and another label's.
_SUGGEST_ABOVE = 0.7  # The probability of a swap with one label, above which that is suggested.
_MAX_LOG_ODDS = 60


@dataclass(frozen=True)
class NoiseEstimate:
    noise_rate: float
    p_wrong: Doubles  # (clips, labels). It has a meaning only where the label was given.
    suggested_label: Ints  # (clips, labels): the index of the likely correct label, or −1.


@dataclass(frozen=True)
class _WeightedScores:
    scores: Doubles
    weights: Doubles  # They sum to 1.

    @classmethod
    def sample(cls, scores: Doubles, mask: Bools, clip_weights: Doubles) -> "_WeightedScores":
        cells = np.flatnonzero(mask)
        rows, columns = np.divmod(cells[evenly_spaced(len(cells), _MAX_SAMPLES)], mask.shape[1])
        return cls(scores[rows, columns], clip_weights[rows] / clip_weights[rows].sum())

    def cdf(self, score: float) -> float:
        return float(self.weights[self.scores <= score].sum())


def estimate_noise(peaks: Floats, given: Bools, absent: Bools, groups: Ints) -> NoiseEstimate:
    """Fit the mixture, with equal weight for every group.

    The first three are (clips, labels): the highest score over a clip's frames, the labels that
    clips carry, and those that they do not. A label that cannot be audited is in neither mask.
    """
    if not (given.any() and absent.any()):
        return NoiseEstimate(0.0, np.zeros(peaks.shape), np.full(peaks.shape, -1))
    scores, weights = _standardise(peaks, absent), 1 / np.bincount(groups)[groups]
    positives = _WeightedScores.sample(scores, given, weights)
    negatives = _WeightedScores.sample(scores, absent, weights)
    noise_rate = _noise_rate(positives, negatives)
    slope, boundary = _calibrate(positives, negatives, noise_rate, given.sum() / absent.sum())

    # The likelihood ratio of each score: the label's sound is present, against absent.
    odds = np.exp(np.minimum(slope * (scores - boundary), _MAX_LOG_ODDS))
    competing = odds * absent / np.maximum(absent.sum(axis=1, keepdims=True), 1)
    any_competing = competing.sum(axis=1, keepdims=True)
    capped = any_competing / (1 + any_competing / _MAX_COMPETING_ODDS)
    rows = np.nonzero(given)[0]
    swap_rate = _swap_rate(odds[given], capped[rows, 0], weights[rows], noise_rate)
    wrong = noise_rate * (1 - swap_rate + swap_rate * capped)
    p_wrong = wrong / (wrong + (1 - noise_rate) * odds)

    best = competing.argmax(axis=1, keepdims=True)
    best_odds = competing.max(axis=1, keepdims=True)
    p_best_if_wrong = swap_rate * best_odds / (1 - swap_rate + swap_rate * any_competing)
    scores_higher = np.take_along_axis(scores, best, 1) > scores
    suggest = (p_wrong * p_best_if_wrong > _SUGGEST_ABOVE) & scores_higher
    return NoiseEstimate(noise_rate, p_wrong, np.where(suggest, best, -1))


def _standardise(peaks: Floats, absent: Bools) -> Doubles:
    """In standard deviations above each label's median score on the clips that do not carry it."""
    medians = [
        np.median(of_label[rows]) if rows.any() else 0
        for of_label, rows in zip(peaks.T, absent.T, strict=True)
    ]
    scores: Doubles = peaks.astype(float) - medians
    scores /= scores[absent].std() + 1e-3
    return scores


def _noise_rate(given: _WeightedScores, absent: _WeightedScores) -> float:
    """Mixture proportion estimation, from the ratio of the two lower tails.

    Hardly any correct label scores below the cutoff. The better the two distributions are
    separated, the higher the cutoff is, and the more labels the estimate rests on.
    """
    low, high = np.median(absent.scores), np.median(given.scores)
    cutoff = low + _TAIL_CUTOFF * max(high - low, 0)
    return float(np.clip(given.cdf(cutoff) / absent.cdf(cutoff), *_NOISE_RATE_BOUNDS))


def _calibrate(
    given: _WeightedScores, absent: _WeightedScores, noise_rate: float, ratio: float
) -> Doubles:
    """Logistic calibration under label noise: the slope of the log odds, and where they are zero.

    There are `ratio` given labels for each absent one. A swap leaves the correct label absent.
    """
    missing_rate = min(noise_rate * ratio, _MAX_MISSING_RATE)

    def log_density(p_present: float, log_odds: Doubles) -> Doubles:
        density: Doubles = np.logaddexp(np.log(1 - p_present), np.log(p_present) + log_odds)
        return density

    def nll(params: Doubles) -> float:
        given_logits, absent_logits = (
            np.log(ratio)
            + log_density(1 - noise_rate, log_odds)
            - log_density(missing_rate, log_odds)
            for log_odds in (params[0] * (each.scores - params[1]) for each in (given, absent))
        )
        given_loss = given.weights @ np.logaddexp(0, -given_logits)
        return float(given_loss + absent.weights @ np.logaddexp(0, absent_logits) / ratio)

    median_correct = max(np.quantile(given.scores, (1 + noise_rate) / 2), 0)
    bounds = (0.5, _MAX_SLOPE), (0, _MAX_BOUNDARY * median_correct)
    fitted: Doubles = minimize(nll, (2, median_correct / 2), bounds=bounds).x
    return fitted


def _swap_rate(odds: Doubles, competing: Doubles, weights: Doubles, noise_rate: float) -> float:
    """The maximum-likelihood share of the wrong labels that are swaps."""

    def nll(swap_rate: float) -> float:
        wrong = noise_rate * (1 - swap_rate + swap_rate * competing)
        return float(-weights @ np.log((1 - noise_rate) * odds + wrong))

    return float(minimize_scalar(nll, bounds=_SWAP_RATE_BOUNDS).x)
