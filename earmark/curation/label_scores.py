"""Out-of-fold scores for every label at every frame, learnt only from other groups' labels.

A label's sound is what recurs in its clips and not in the others. So frames that resemble other
labels' clips, as speech and music do, are first masked out as background. The rest are scored by a
kNN vote, and by a ridge regression that is self-trained on pseudo-labels for a few rounds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from earmark.curation.embeddings import (
    Bools,
    Floats,
    Ints,
    NeighbourIndex,
    Whitener,
    adjacent_frames,
    smooth,
)

_N_FOLDS = 20
_SELF_TRAINING_ROUNDS = 3
_RIDGE_ALPHA = 1.0
_BASE_WEIGHT = 0.25  # The sample weight at zero confidence, where a frame is a negative for all.
_KNN_WEIGHT = 0.5  # Of the kNN score, relative to the regression's.
_NOVELTY_NEIGHBOURS = 4
_NOVELTY_RAMP = (0.5, 0.8)  # From background to foreground, as a share of the clip's peak novelty.
_MIN_FOREGROUND = 0.2


@dataclass(frozen=True)
class GivenLabels:
    """The dataset's labels, which may be noisy."""

    targets: Bools  # (clips, labels)
    groups: Ints  # (clips,)
    trusted: Bools  # (clips,): curated clips, whose labels are taken to be correct.


def out_of_fold_scores(
    embeddings: Sequence[NDArray[np.float16]], given: GivenLabels
) -> Iterator[Floats]:
    """Yield each clip's (frames, labels) scores: near 0 where a sound is absent, else higher."""
    masks = _foreground_masks(embeddings, given)
    smoothed = [_smooth_foreground(*pair) for pair in zip(embeddings, masks, strict=True)]
    index, whitener = _whitened_index(smoothed, masks, given.groups, strength=0.3)

    by_clip = np.split(np.arange(len(index.clips)), np.flatnonzero(np.diff(index.clips)) + 1)
    knn = [
        _knn_scores(index, given, index.embeddings[rows], index.groups[rows[0]]) for rows in by_clip
    ]
    # On short clips the regression does better alone, so there kNN only initialises it.
    knn_weight = _KNN_WEIGHT * sum(len(clip) > 1 for clip in embeddings) / len(embeddings)
    coefficients = _self_train_ridge(index, given, np.concatenate(knn), knn_weight)
    for clip, mask, group in zip(smoothed, masks, given.groups, strict=True):
        foreground = whitener.transform(clip[mask > 0].astype(np.float32))
        scores = np.zeros((len(clip), given.targets.shape[1]), np.float32)
        scores[mask > 0] = _with_bias(foreground) @ coefficients[group % _N_FOLDS]
        if knn_weight:
            scores[mask > 0] += knn_weight * _knn_scores(index, given, foreground, group)
        yield smooth(scores * mask[:, None])


def _whitened_index(
    embeddings: Sequence[NDArray[np.float16]],
    weights: Sequence[Floats],
    groups: Ints,
    strength: float,
) -> tuple[NeighbourIndex, Whitener]:
    index = NeighbourIndex.build(embeddings, weights, groups)
    whitener = Whitener.fit(index.embeddings, index.weights, strength)
    return replace(index, embeddings=whitener.transform(index.embeddings)), whitener


def _foreground_masks(
    embeddings: Sequence[NDArray[np.float16]], given: GivenLabels
) -> list[Floats]:
    """A weight from 0 to 1 for each frame, which rises with its novelty.

    Novelty is the cosine distance to the nearest frames of clips that share no label with its own.
    """
    masks = [np.ones(len(frames), np.float32) for frames in embeddings]
    long_clips = [clip for clip, frames in enumerate(embeddings) if len(frames) > 1]
    if not long_clips:
        return masks
    index, whitener = _whitened_index(embeddings, masks, given.groups, strength=0.5)
    novelties = {}
    for clip in long_clips:
        shares_label = given.targets[:, given.targets[clip]].any(axis=1)
        exclude = (shares_label | (given.groups == given.groups[clip]))[index.clips]
        queries = whitener.transform(embeddings[clip].astype(np.float32))
        _, similarity = index.nearest(queries, exclude, _NOVELTY_NEIGHBOURS)
        novelties[clip] = smooth(1.01 - similarity.mean(axis=1))
    median_peak = np.median([novelty.max() for novelty in novelties.values()])
    for clip, novelty in novelties.items():
        mask = np.interp(novelty / min(novelty.max(), median_peak), _NOVELTY_RAMP, (0, 1))
        masks[clip] = np.where(mask > _MIN_FOREGROUND, mask, 0).astype(np.float32)
    return masks


def _smooth_foreground(embeddings: NDArray[np.float16], mask: Floats) -> NDArray[np.float16]:
    """Average each frame with the two beside it, weighting those by the foreground mask."""
    before, after = adjacent_frames(embeddings.astype(np.float32) * mask[:, None])
    mean = (embeddings + before + after) / (1 + sum(adjacent_frames(mask[:, None])))
    return np.asarray(mean, np.float16)


def _knn_scores(index: NeighbourIndex, given: GivenLabels, queries: Floats, group: int) -> Floats:
    """Each label's share of a query's neighbours in other groups. Weights decay with rank."""
    n_groups = (index.groups[1:] != index.groups[:-1]).sum() + 1
    decay = np.clip(0.4 * n_groups / given.targets.shape[1], 1, 10)
    neighbours, similarity = index.nearest(queries, index.groups == group, round(4 * decay))
    by_rank = np.exp(-np.arange(neighbours.shape[1], dtype=np.float32) / np.float32(decay))
    weights = (similarity > -1) * by_rank / by_rank.sum()
    scores: Floats = np.einsum("qk,qkl->ql", weights, given.targets[index.clips[neighbours]])
    return scores.astype(np.float32)


def _self_train_ridge(
    index: NeighbourIndex, given: GivenLabels, knn: Floats, knn_weight: float
) -> list[Floats]:
    """For each fold of groups, the coefficients that were fitted on all the other folds."""
    x, targets = _with_bias(index.embeddings), given.targets[index.clips]
    folds = [np.flatnonzero(index.groups % _N_FOLDS == fold) for fold in range(_N_FOLDS)]
    # Weight by 1/√(group size), because the clips of one recording are not independent.
    group_sizes = np.bincount(given.groups)[index.groups]
    sample_weight = index.weights / np.sqrt(group_sizes, dtype=np.float32)
    scores, penalty = knn.copy(), _RIDGE_ALPHA * np.eye(x.shape[1], dtype=np.float32)
    for _ in range(_SELF_TRAINING_ROUNDS):
        y = _pseudo_labels(scores * index.weights[:, None], targets, index.clips)
        trusted = given.trusted[index.clips]
        y[trusted] = targets[trusted]
        confidence = np.where(targets.any(axis=1), y.max(axis=1), 1)
        weighted = x * (sample_weight * (_BASE_WEIGHT + confidence))[:, None]
        xtx = np.stack([weighted[rows].T @ x[rows] for rows in folds])
        xty = np.stack([weighted[rows].T @ y[rows] for rows in folds])
        coefficients = np.linalg.solve(xtx.sum(0) - xtx + penalty, xty.sum(0) - xty)
        for rows, of_fold in zip(folds, coefficients, strict=True):
            scores[rows] = x[rows] @ of_fold + knn_weight * knn[rows]
    return list(coefficients)


def _pseudo_labels(scores: Floats, targets: Bools, clips: Ints) -> Floats:
    """Soft (frames, labels) targets, which are non-zero only for the labels that a clip was given.

    They rise from 0, at the label's mean score in other clips, to 1 at its clips' median peak.
    """
    clip_starts = np.flatnonzero(np.diff(clips, prepend=-1))
    peaks, soft = np.maximum.reduceat(scores, clip_starts), np.zeros_like(scores)
    for label in np.flatnonzero(targets.any(axis=0)):
        positive = targets[:, label]
        baseline = 0 if positive.all() else scores[~positive, label].mean()
        scale = max(np.median(peaks[positive[clip_starts], label]) - baseline, 1e-3)
        soft[positive, label] = np.clip((scores[positive, label] - baseline) / scale, 0, 1)
    return soft


def _with_bias(x: Floats) -> Floats:
    return np.pad(x, ((0, 0), (0, 1)), constant_values=1)
