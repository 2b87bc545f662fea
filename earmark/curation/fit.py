"""How well each label fits each moment of each clip, judged only by other groups' labels.

A label's sound is what recurs in its clips and not in the others'. So frames that are like other
labels' clips, as speech and music are, are set aside first. The rest are judged by their nearest
neighbours, and by a ridge regression that learns again and again from the frames last believed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from earmark.curation.jury import Flags, Ints, Jury
from earmark.curation.points import Floats, Space, neighbours_in_time, smoothed

_FOLDS = 20
_ROUNDS = 3
_RIDGE = 1.0
_DOUBTED_WEIGHT = 0.25  # Of a point that is not believed. It then stands for "none of these".
_VOTES_WEIGHT = 0.5  # Of a frame's neighbours, beside the regression.
_LOOKALIKES = 4
_RARITY = (0.5, 0.8)  # Where background ends and foreground begins, against a clip's rarest.
_FAINT = 0.2


@dataclass(frozen=True)
class Claims:
    """What is said of each clip."""

    targets: Flags  # (clips, labels)
    groups: Ints
    trusted: Flags


def fits(points: Sequence[NDArray[np.float16]], claims: Claims) -> Iterator[Floats]:
    """Each clip's (points, labels): near 0 where a label's sound is absent, else higher."""
    gates = _foreground(points, claims)
    steadied = [_steadied(*pair) for pair in zip(points, gates, strict=True)]
    jury = Jury.of(steadied, gates, claims.groups)
    space = Space.of(jury.points, jury.weights, whitening=0.3)
    jury = replace(jury, points=space.place(jury.points))

    clips = np.split(np.arange(len(jury.clips)), np.flatnonzero(np.diff(jury.clips)) + 1)
    votes = [_votes(jury, claims, jury.points[its], jury.groups[its[0]]) for its in clips]
    # Among short clips the regression does better alone, so neighbours only give its first guess.
    votes_weight = _VOTES_WEIGHT * sum(len(its) > 1 for its in points) / len(points)
    regressions = _self_trained(jury, claims, np.concatenate(votes), votes_weight)
    for its, gate, group in zip(steadied, gates, claims.groups, strict=True):
        placed = space.place(its[gate > 0].astype(np.float32))
        fit = np.zeros((len(its), claims.targets.shape[1]), np.float32)
        fit[gate > 0] = _with_bias(placed) @ regressions[group % _FOLDS]
        if votes_weight:
            fit[gate > 0] += votes_weight * _votes(jury, claims, placed, group)
        yield smoothed(fit * gate[:, None])


def _foreground(points: Sequence[NDArray[np.float16]], claims: Claims) -> list[Floats]:
    """From 0 to 1 for each point: how unlike the clips that share no label with its own it is."""
    gates = [np.ones(len(its), np.float32) for its in points]
    long = [clip for clip, its in enumerate(points) if len(its) > 1]
    if not long:
        return gates
    jury = Jury.of(points, gates, claims.groups)
    space = Space.of(jury.points, jury.weights, whitening=0.5)
    jury = replace(jury, points=space.place(jury.points))
    rarities = {}
    for clip in long:
        is_kin = claims.targets[:, claims.targets[clip]].any(axis=1)
        barred = (is_kin | (claims.groups == claims.groups[clip]))[jury.clips]
        placed = space.place(points[clip].astype(np.float32))
        rarities[clip] = smoothed(1.01 - jury.nearest(placed, barred, _LOOKALIKES)[1].mean(axis=1))
    usual = np.median([rarity.max() for rarity in rarities.values()])
    for clip, rarity in rarities.items():
        gate = np.interp(rarity / min(rarity.max(), usual), _RARITY, (0, 1))
        gates[clip] = np.where(gate > _FAINT, gate, 0).astype(np.float32)
    return gates


def _steadied(points: NDArray[np.float16], gate: Floats) -> NDArray[np.float16]:
    """Each point averaged with its neighbours in time, as far as they too are foreground."""
    before, after = neighbours_in_time(points.astype(np.float32) * gate[:, None])
    steadied = (points + before + after) / (1 + sum(neighbours_in_time(gate[:, None])))
    return np.asarray(steadied, np.float16)


def _votes(jury: Jury, claims: Claims, placed: Floats, group: int) -> Floats:
    """Each label's share of a point's neighbours in other groups. The nearest count most."""
    groups = (jury.groups[1:] != jury.groups[:-1]).sum() + 1
    reach = np.clip(0.4 * groups / claims.targets.shape[1], 1, 10)
    seats, likeness = jury.nearest(placed, jury.groups == group, round(4 * reach))
    weights = np.exp(-np.arange(seats.shape[1], dtype=np.float32) / np.float32(reach))
    counted = (likeness > -1) * weights / weights.sum()
    votes: Floats = np.einsum("ps,psl->pl", counted, claims.targets[jury.clips[seats]])
    return votes.astype(np.float32)


def _self_trained(jury: Jury, claims: Claims, votes: Floats, votes_weight: float) -> list[Floats]:
    """For each fold of groups, the weights that were learnt from all the other folds."""
    inputs, targets = _with_bias(jury.points), claims.targets[jury.clips]
    folds = [np.flatnonzero(jury.groups % _FOLDS == fold) for fold in range(_FOLDS)]
    # A recording that was cut into a hundred clips is not a hundred witnesses.
    says = jury.weights / np.sqrt(np.bincount(claims.groups)[jury.groups], dtype=np.float32)
    fit, penalty = votes.copy(), _RIDGE * np.eye(inputs.shape[1], dtype=np.float32)
    for _ in range(_ROUNDS):
        beliefs = _beliefs(fit * jury.weights[:, None], targets, jury.clips)
        trusted = claims.trusted[jury.clips]
        beliefs[trusted] = targets[trusted]
        sureness = np.where(targets.any(axis=1), beliefs.max(axis=1), 1)
        weighted = inputs * (says * (_DOUBTED_WEIGHT + sureness))[:, None]
        grams = np.stack([weighted[rows].T @ inputs[rows] for rows in folds])
        pulls = np.stack([weighted[rows].T @ beliefs[rows] for rows in folds])
        regressions = np.linalg.solve(grams.sum(0) - grams + penalty, pulls.sum(0) - pulls)
        for rows, regression in zip(folds, regressions, strict=True):
            fit[rows] = inputs[rows] @ regression + votes_weight * votes[rows]
    return list(regressions)


def _beliefs(fit: Floats, targets: Flags, clips: Ints) -> Floats:
    """0 at a label's usual fit elsewhere, and 1 from the peak of its median clip up."""
    firsts = np.flatnonzero(np.diff(clips, prepend=-1))
    peaks, beliefs = np.maximum.reduceat(fit, firsts), np.zeros_like(fit)
    for label in np.flatnonzero(targets.any(axis=0)):
        own = targets[:, label]
        usual = 0 if own.all() else fit[~own, label].mean()
        span = max(np.median(peaks[own[firsts], label]) - usual, 1e-3)
        beliefs[own, label] = np.clip((fit[own, label] - usual) / span, 0, 1)
    return beliefs


def _with_bias(points: Floats) -> Floats:
    return np.pad(points, ((0, 0), (0, 1)), constant_values=1)
