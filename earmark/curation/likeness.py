"""Whether two fingerprints, laid over one another, are the same recording throughout."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from earmark.curation.fingerprint import DB_PER_LEVEL, STEP

SLACK = 2  # Frames by which the shifts of one alignment may differ.
VOTES = 2  # The fewest keys that must agree on it.

_ALIGNMENTS = 6  # A loop lines up in several places.
_LEAST_COVER = 0.75
_MOST_UNLIKE = 0.03
_LEAST_TEXTURE = 0.6
_STRETCH_ROWS = 11  # Half a second.
_UNLIKE_FROM = 0.15
_QUIET = 0.05  # Of the mean amplitude.
_CHANGE_ROWS = 2
_MOST_CHANGE_DB = 3
_ROW_DEPTH_DB = 50
_DEPTH_DB = 70
_LEAST_CELLS = 200
_AMPLITUDES = 10 ** (np.arange(256, dtype=np.float32) * DB_PER_LEVEL / 20)

Levels = NDArray[np.uint8]
Amplitudes = NDArray[np.float32]


@dataclass(frozen=True)
class Match:
    shift: int  # Frame i of the first is frame i + shift of the second.
    likeness: float


def match(first: Levels, second: Levels, shifts: Sequence[int]) -> Match | None:
    """Try the alignments that most of their shared keys vote for. `shifts` are in order."""
    for shift in _alignments(shifts):
        overlap = _overlap(first, second, shift)
        if overlap and _unlike(*overlap) <= _MOST_UNLIKE:
            likeness = _texture(*overlap)
            if likeness >= _LEAST_TEXTURE:
                return Match(shift, likeness)
    return None


def _alignments(shifts: Sequence[int]) -> Iterator[int]:
    left = np.asarray(shifts)
    for _ in range(_ALIGNMENTS):
        if not len(left):
            return
        first, stop = np.searchsorted(left, [left - SLACK, left + SLACK + 1])
        best = (stop - first).argmax()
        shift = round(left[first[best] : stop[best]].mean())
        yield shift
        left = left[np.abs(left - shift) > 2 * SLACK]


def _overlap(first: Levels, second: Levels, shift: int) -> tuple[Amplitudes, Amplitudes] | None:
    """The rows that line up, at one gain, if they hold most of the time and energy of either."""
    rows, frames = divmod(shift, STEP)
    start, stop = max(0, -rows), min(len(first), len(second) - rows - 1)
    if stop - start < _LEAST_COVER * min(len(first), len(second)):
        return None
    whole_one, whole_two = _AMPLITUDES.take(first), _AMPLITUDES.take(second)
    one, two = whole_one[start:stop], whole_two[start + rows : stop + rows + 1]
    if not (_is_most_of(one, whole_one) or _is_most_of(two, whole_two)):
        return None
    two = two[:-1] + (two[1:] - two[:-1]) * (frames / STEP)
    return one, two * (one.sum() / two.sum())


def _is_most_of(part: Amplitudes, whole: Amplitudes) -> bool:
    """By time alone, the background between two videos' different events could pass."""
    energy = float(np.square(part).sum() / np.square(whole).sum())
    return min(len(part) / len(whole), energy) >= _LEAST_COVER


def _unlike(one: Amplitudes, two: Amplitudes) -> float:
    """The share of half seconds whose spectra differ, as where only one of them has an event."""
    starts = np.arange(0, len(one) - _STRETCH_ROWS // 2, _STRETCH_ROWS) * one.shape[1]
    apart, both = (np.add.reduceat(x.ravel(), starts) for x in (np.abs(one - two), one + two))
    return float(np.mean(apart > _UNLIKE_FROM * (both + _QUIET * both.mean())))


def _texture(one: Amplitudes, two: Amplitudes) -> float:
    """How the fine changes correlate. Two takes of one steady noise have none in common.

    Silence does not count, and changes are clipped so that a few onsets cannot decide.
    """
    first, second = 20 * np.log10(one), 20 * np.log10(two)
    louder = np.maximum(first, second)
    in_row = louder.max(axis=1, keepdims=True) - _ROW_DEPTH_DB
    floor = max(first.min(), second.min(), louder.max() - _DEPTH_DB)
    is_heard = louder > np.maximum(in_row, floor)
    is_heard = is_heard[_CHANGE_ROWS:, 1:] & is_heard[:-_CHANGE_ROWS, :-1]
    if is_heard.sum() < _LEAST_CELLS:
        return 0
    changes = (np.diff(db[_CHANGE_ROWS:] - db[:-_CHANGE_ROWS])[is_heard] for db in (first, second))
    a, b = (change.clip(-_MOST_CHANGE_DB, _MOST_CHANGE_DB) for change in changes)
    return float((a * b).mean() / (np.sqrt((a * a).mean() * (b * b).mean()) + 1e-3))
