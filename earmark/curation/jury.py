"""A sample of a dataset's points, which says what each other point is most like."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from earmark.curation.points import Floats, evenly

Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

_SEATS = 30_000  # This bounds the work for each point. A seat's number must fit in 16 bits.
_ROWS = 512
_STEPS = 16_000


@dataclass(frozen=True)
class Jury:
    """Its points are in order of group."""

    points: Floats
    weights: Floats
    clips: Ints
    groups: Ints

    @classmethod
    def of(
        cls, points: Sequence[NDArray[np.floating]], weights: Sequence[Floats], groups: Ints
    ) -> "Jury":
        """From each clip's points of any weight. Long clips give up seats before short ones do."""
        heard = [np.flatnonzero(each) for each in weights]
        counts, each = np.array([len(rows) for rows in heard]), _SEATS
        while each > 1 and np.minimum(counts, each).sum() > _SEATS:
            each = int(each * 0.9)
        seated = np.argsort(groups, kind="stable")[evenly(len(groups), _SEATS)]
        rows = {clip: heard[clip][evenly(counts[clip], each)] for clip in seated.tolist()}
        clips = np.repeat(seated, [len(its) for its in rows.values()])
        return cls(
            np.concatenate([points[clip][its] for clip, its in rows.items()], dtype=np.float32),
            np.concatenate([weights[clip][its] for clip, its in rows.items()]),
            clips,
            groups[clips],
        )

    def nearest(self, points: Floats, barred: Flags, count: int) -> tuple[Ints, Floats]:
        """The seats most like each point, no two of one group, and their likenesses, best first.

        Barred seats come last, with a likeness of −1.
        """
        firsts = np.flatnonzero(np.diff(self.groups, prepend=-1))
        count, found = min(count, len(firsts)), []
        for start in range(0, len(points), _ROWS):
            likeness = points[start : start + _ROWS] @ self.points.T
            likeness[:, barred] = -1
            # With the seat in its low bits, one maximum gives both the best and where it is.
            keys = (likeness * _STEPS).astype(np.int32) << 16 | np.arange(len(barred), dtype="i4")
            best = np.partition(np.maximum.reduceat(keys, firsts, axis=1), -count)[:, -count:]
            found.append(np.sort(best)[:, ::-1])
        ranked = np.concatenate(found)
        return (ranked & 0xFFFF).astype(np.int64), ((ranked >> 16) / _STEPS).astype(np.float32)
