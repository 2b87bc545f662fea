"""Stretches of an item, in seconds."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

Span = tuple[float, float]

_PEAK, _SHOULDER = 0.85, 0.4
_RIVALRY = 0.4


def margins(fit: NDArray[np.float32], own: NDArray[np.bool_]) -> NDArray[np.float32]:
    """(frames, the clip's labels): each one's fit, less some of the best other label's."""
    rival: NDArray[np.float32] = fit[:, ~own].max(axis=1, keepdims=True, initial=0)
    return fit[:, own] - np.float32(_RIVALRY) * rival


def heard_in(margins: NDArray[np.float32], usual_peak: float) -> list[range]:
    """The runs of frames that come near the label's usual peak, or this clip's if that is lower."""
    if (peak := min(float(margins.max()), usual_peak)) <= 0:
        return []
    edges = np.flatnonzero(np.diff(margins >= _SHOULDER * peak, prepend=False, append=False))
    runs = (range(first, stop) for first, stop in edges.reshape(-1, 2).tolist())
    return [run for run in runs if margins[run.start : run.stop].max() >= _PEAK * peak]


def merged(spans: Iterable[Span], gap_s: float = 0) -> list[Span]:
    """In order, with those that lie within `gap_s` of each other as one."""
    found: list[Span] = []
    for start_s, end_s in sorted(spans):
        if found and start_s <= found[-1][1] + gap_s:
            found[-1] = found[-1][0], max(found[-1][1], end_s)
        else:
            found.append((start_s, end_s))
    return found


def at_least(span: Span, seconds: float, within: Span) -> Span:
    """Widened about its middle, and slid inward at either end of `within`."""
    if span[1] - span[0] >= seconds:
        return span
    start_s = max(within[0], min((span[0] + span[1] - seconds) / 2, within[1] - seconds))
    return start_s, min(start_s + seconds, within[1])


def without(spans: Iterable[Span], holes: Iterable[Span]) -> list[Span]:
    left = list(spans)
    for from_s, to_s in holes:
        sides = (side for a, b in left for side in ((a, min(b, from_s)), (max(a, to_s), b)))
        left = [(start_s, end_s) for start_s, end_s in sides if start_s < end_s]
    return left


def length(spans: Iterable[Span]) -> float:
    return sum(end_s - start_s for start_s, end_s in spans)
