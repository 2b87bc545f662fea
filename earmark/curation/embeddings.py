"""Encoder embeddings for the label audit: PCA, whitening, smoothing and nearest neighbours.

A short clip is pooled into one embedding. A long clip keeps one for each frame.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd

from earmark.nn.clips import Clips
from earmark.progress import ProgressCallback

Floats = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

SHORT_CLIP_FRAMES = 21  # A little over the 10 s of an AudioSet clip.
_N_COMPONENTS = 256
_PCA_SAMPLES = 8000
_EPSILON = 1e-6
_MAX_INDEXED = 30_000  # Bounds the cost of a query. A position in the index must fit in 16 bits.
_QUERY_BATCH = 512
_SIMILARITY_STEPS = 16_000  # Similarities are quantised, to fit in the other 16 bits of an int32.


def reduce_embeddings(clips: Clips, advance: ProgressCallback) -> list[NDArray[np.float16]]:
    """Standardise, and project by PCA fitted on a subsample. Each clip is (frames, components)."""

    def read(index: int) -> Floats:
        frames = clips.read(index).astype(np.float32)
        return frames if len(frames) > SHORT_CLIP_FRAMES else weighted_mean_pool(frames)[None]

    sampled_clips = evenly_spaced(len(clips.lengths), _PCA_SAMPLES)
    per_clip = math.ceil(_PCA_SAMPLES / len(sampled_clips))
    sample = np.concatenate(
        [clip[evenly_spaced(len(clip), per_clip)] for clip in map(read, sampled_clips.tolist())]
    )
    mean, std = sample.mean(axis=0), sample.std(axis=0) + 1e-3
    components = randomized_svd((sample - mean) / std, _N_COMPONENTS, n_iter=2, random_state=0)[2].T
    reduced = []
    for index in range(len(clips.lengths)):
        reduced.append(((read(index) - mean) / std @ components).astype(np.float16))
        advance(1)
    return reduced


def weighted_mean_pool(frames: Floats) -> Floats:
    """The mean over time, weighted by each frame's variance, so that silence does not count.

    The second half of a frame's embedding holds the standard deviations of the encoder's layers.
    """
    variances = frames[:, frames.shape[1] // 2 :].mean(axis=1) ** 2
    mean: Floats = np.average(frames, axis=0, weights=variances + _EPSILON)
    return mean


def evenly_spaced(count: int, at_most: int) -> Ints:
    """Up to `at_most` indices, spread evenly over `range(count)`."""
    taken = min(count, at_most)
    return ((np.arange(taken) + 0.5) * count / max(taken, 1)).astype(np.int64)


def smooth(values: Floats, side_weight: float = 0.2) -> Floats:
    """A three-point weighted moving average along time, the first axis."""
    before, after = adjacent_frames(values)
    mean: Floats = (1 - 2 * side_weight) * values + side_weight * (before + after)
    return mean


def adjacent_frames(values: Floats) -> Sequence[Floats]:
    """The previous and the next frame of each frame. The first and the last are repeated."""
    return np.concatenate([values[:1], values[:-1]]), np.concatenate([values[1:], values[-1:]])


@dataclass(frozen=True)
class Whitener:
    """Partial PCA whitening, then L2 normalisation, so that dot products are cosines."""

    mean: Floats
    projection: Floats

    @classmethod
    def fit(cls, embeddings: Floats, weights: Floats, strength: float) -> "Whitener":
        """At a `strength` of 0 the top components dominate. At 1, noise weighs as much as they."""
        mean = np.average(embeddings, axis=0, weights=weights)
        eigenvalues, axes = np.linalg.eigh((embeddings - mean).T * weights @ (embeddings - mean))
        eigenvalues = np.maximum(eigenvalues, eigenvalues.max() * _EPSILON + _EPSILON)
        return cls(mean, axes / eigenvalues ** (strength / 2))

    def transform(self, embeddings: Floats) -> Floats:
        whitened: Floats = (embeddings - self.mean) @ self.projection
        norms: Floats = np.maximum(np.linalg.norm(whitened, axis=1, keepdims=True), _EPSILON)
        unit: Floats = whitened / norms
        return unit


@dataclass(frozen=True)
class NeighbourIndex:
    """Cosine kNN over a subsample of a dataset's frames, which are sorted by group."""

    embeddings: Floats  # (frames, components)
    weights: Floats
    clips: Ints  # The clip of each frame.
    groups: Ints  # The group of each frame.

    @classmethod
    def build(
        cls, embeddings: Sequence[NDArray[np.floating]], weights: Sequence[Floats], groups: Ints
    ) -> "NeighbourIndex":
        """Index each clip's frames of non-zero weight, with the frames per clip capped to fit."""
        active = [np.flatnonzero(of_clip) for of_clip in weights]
        counts, cap = np.array([len(frames) for frames in active]), _MAX_INDEXED
        while cap > 1 and np.minimum(counts, cap).sum() > _MAX_INDEXED:
            cap = int(cap * 0.9)
        sampled = np.argsort(groups, kind="stable")[evenly_spaced(len(groups), _MAX_INDEXED)]
        taken = {clip: active[clip][evenly_spaced(counts[clip], cap)] for clip in sampled.tolist()}
        clips = np.repeat(sampled, [len(frames) for frames in taken.values()])
        return cls(
            np.concatenate([embeddings[c][rows] for c, rows in taken.items()], dtype=np.float32),
            np.concatenate([weights[c][rows] for c, rows in taken.items()]),
            clips,
            groups[clips],
        )

    def nearest(self, queries: Floats, exclude: Bools, k: int) -> tuple[Ints, Floats]:
        """The indices and similarities of each query's `k` neighbours, at most one from a group.

        Both are (queries, k), the nearest first. Excluded frames come last, with similarity −1.
        """
        group_starts = np.flatnonzero(np.diff(self.groups, prepend=-1))
        k, batches = min(k, len(group_starts)), []
        for start in range(0, len(queries), _QUERY_BATCH):
            similarity = queries[start : start + _QUERY_BATCH] @ self.embeddings.T
            similarity[:, exclude] = -1
            # With the index packed into the low bits, one maximum gives both max and argmax.
            indices = np.arange(len(exclude), dtype=np.int32)
            packed = (similarity * _SIMILARITY_STEPS).astype(np.int32) << 16 | indices
            top = np.partition(np.maximum.reduceat(packed, group_starts, axis=1), -k)[:, -k:]
            batches.append(np.sort(top)[:, ::-1])
        ranked = np.concatenate(batches)
        similarities = ((ranked >> 16) / _SIMILARITY_STEPS).astype(np.float32)
        return (ranked & 0xFFFF).astype(np.int64), similarities
