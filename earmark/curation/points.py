"""Clips as points in a small space: one for a short clip, and one for each frame of a long one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd

from earmark.nn.clips import Clips
from earmark.progress import Advance

Floats = NDArray[np.float32]

SHORT_FRAMES = 21  # AudioSet's 10 s clips, and a little over.
_DIMENSIONS = 256
_MEASURED = 8000
_TINY = 1e-6


def points_of(clips: Clips, advance: Advance) -> list[NDArray[np.float16]]:
    """Each clip's (points, dimensions), along the principal axes of the standardised embeddings."""

    def read(index: int) -> Floats:
        frames = clips.read(index).astype(np.float32)
        return frames if len(frames) > SHORT_FRAMES else as_one(frames)[None]

    measured = evenly(len(clips.lengths), _MEASURED)
    each = math.ceil(_MEASURED / len(measured))
    sample = np.concatenate(
        [part[evenly(len(part), each)] for part in map(read, measured.tolist())]
    )
    centre, spread = sample.mean(axis=0), sample.std(axis=0) + 1e-3
    axes = randomized_svd((sample - centre) / spread, _DIMENSIONS, n_iter=2, random_state=0)[2].T
    found = []
    for index in range(len(clips.lengths)):
        found.append(((read(index) - centre) / spread @ axes).astype(np.float16))
        advance(1)
    return found


def as_one(frames: Floats) -> Floats:
    """Their mean, in which a frame counts as much as its sound varies, and silence not at all.

    The second half of a frame holds the deviations of the encoder's layers.
    """
    variances = frames[:, frames.shape[1] // 2 :].mean(axis=1) ** 2
    mean: Floats = np.average(frames, axis=0, weights=variances + _TINY)
    return mean


def evenly(count: int, at_most: int) -> NDArray[np.int64]:
    """Indices, spread over the whole count."""
    taken = min(count, at_most)
    return ((np.arange(taken) + 0.5) * count / max(taken, 1)).astype(np.int64)


@dataclass(frozen=True)
class Space:
    """Puts points on the unit sphere, where a dot product is a likeness."""

    centre: Floats
    axes: Floats

    @classmethod
    def of(cls, points: Floats, weights: Floats, whitening: float) -> "Space":
        """At a whitening of 0 the widest axes decide everything, and at 1 noise counts as much."""
        centre = np.average(points, axis=0, weights=weights)
        values, axes = np.linalg.eigh((points - centre).T * weights @ (points - centre))
        values = np.maximum(values, values.max() * _TINY + _TINY)
        return cls(centre, axes / values ** (whitening / 2))

    def place(self, points: Floats) -> Floats:
        placed: Floats = (points - self.centre) @ self.axes
        lengths: Floats = np.maximum(np.linalg.norm(placed, axis=1, keepdims=True), _TINY)
        unit: Floats = placed / lengths
        return unit


def smoothed(values: Floats, side: float = 0.2) -> Floats:
    """Along time, with each neighbour counting for `side`."""
    before, after = neighbours_in_time(values)
    mean: Floats = (1 - 2 * side) * values + side * (before + after)
    return mean


def neighbours_in_time(values: Floats) -> Sequence[Floats]:
    return np.concatenate([values[:1], values[:-1]]), np.concatenate([values[1:], values[-1:]])
