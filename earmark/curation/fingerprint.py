"""Audio fingerprints from log-mels, and matching two of them to detect a near-duplicate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from earmark.audio.feature_cache import Frames
from earmark.audio.specs import SPECS
from earmark.datasets.overlap import FINGERPRINT_VERSION

SPEC = SPECS["walnet"]
N_BANDS = 32  # Each averages three mel bands. They end at 8 kHz, as codecs cut what is above.
ROW_HOP = 4  # Frames from one row of levels to the next.
FLOOR_DB = -90.0
DB_PER_LEVEL = 0.5

# Smoothing over 0.17 s makes a fingerprint robust to a trim that is not a whole number of frames.
_SMOOTHING = np.hanning(17)[1:-1].astype(np.float32) / 8
_KEY_BANDS = 26
_KEY_RANGE_DB = 50  # This far below the loudest band, there is only codec noise.
_SYMBOLS_PER_KEY = 6
_SYMBOL_FRAMES = 8
_MIN_CHANGE_DB = 0.3
_MIN_KEYS = 256
_KEPT_SHARE = 0.25

SHIFT_TOLERANCE = 2  # Frames by which the shifts of one alignment may differ.
MIN_SHARED_KEYS = 2  # The fewest keys that must agree on an alignment.

_MAX_ALIGNMENTS = 6  # Looped audio aligns at several shifts.
_MIN_COVERAGE = 0.75
_MAX_MISMATCH_RATE = 0.03
_MIN_CORRELATION = 0.6
_WINDOW_ROWS = 11  # Half a second.
_MISMATCH_DISTANCE = 0.15
_QUIET_LEVEL = 0.05  # Of the mean amplitude.
_DELTA_ROWS = 2
_MAX_DELTA_DB = 3
_ROW_RANGE_DB = 50
_RANGE_DB = 70
_MIN_CELLS = 200
_AMPLITUDES = 10 ** (np.arange(256, dtype=np.float32) * DB_PER_LEVEL / 20)

Levels = NDArray[np.uint8]
Amplitudes = NDArray[np.float32]


@dataclass(frozen=True)
class AudioFingerprint:
    levels: NDArray[np.uint8]  # (rows, bands): a coarse spectrogram, to verify a match.
    keys: NDArray[np.int64]  # Hashes, to look up candidates.
    frames: NDArray[np.int64]  # The frame at which each key starts.


def fingerprint(log_mels: Frames) -> AudioFingerprint:
    power = _db_to_power().take(log_mels[:, 1 : 1 + 3 * N_BANDS].view(np.uint16))
    bands = (power[:, 0::3] + power[:, 1::3] + power[:, 2::3]) / 3
    # A plain sum, in a fixed order: a matrix product's rounding varies with the thread count.
    rows = len(bands) - len(_SMOOTHING) + 1
    smooth = np.zeros((rows, N_BANDS), np.float32)
    for start, weight in enumerate(_SMOOTHING):
        smooth += weight * bands[start : start + rows]
    db = np.maximum(10 * np.log10(smooth), FLOOR_DB)
    levels = np.rint((db[::ROW_HOP] - FLOOR_DB) / DB_PER_LEVEL).clip(max=255).astype(np.uint8)
    return AudioFingerprint(levels, *_subsample_keys(*_hash_keys(db[:, :_KEY_BANDS])))


def _hash_keys(db: NDArray[np.float32]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The hash keys of a (frames, bands) spectrogram, and the frame of each.

    A symbol is the band whose level changes most relative to the others, with the sign of that
    change. A key packs six successive symbols. Gain and any fixed EQ cancel out, and the largest
    change is the one that best survives a codec.
    """
    db = np.maximum(db, db.max(axis=1, keepdims=True) - _KEY_RANGE_DB)
    change = db[_SYMBOL_FRAMES:] - db[:-_SYMBOL_FRAMES]
    change -= change.mean(axis=1, keepdims=True)
    band = np.abs(change).argmax(axis=1)
    largest = change[np.arange(len(change)), band]
    symbols = 2 * band + (largest > 0)

    span = (_SYMBOLS_PER_KEY - 1) * _SYMBOL_FRAMES
    starts = np.arange(len(symbols) - span)
    positions = starts[:, None] + _SYMBOL_FRAMES * np.arange(_SYMBOLS_PER_KEY)
    keys = (symbols[positions] << 6 * np.arange(_SYMBOLS_PER_KEY)).sum(axis=1)
    is_changing = (np.abs(largest) >= _MIN_CHANGE_DB)[positions].all(axis=1)
    frames = np.flatnonzero(is_changing & (np.diff(keys, prepend=-1) != 0))
    return keys[frames] | FINGERPRINT_VERSION << 6 * _SYMBOLS_PER_KEY, frames


def _subsample_keys(
    keys: NDArray[np.int64], frames: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Keep the distinct keys with the lowest hashes, so that a duplicate keeps the same ones."""
    hashes = keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    _, order = np.unique(hashes, return_index=True)
    kept = np.sort(order[: max(_MIN_KEYS, round(_KEPT_SHARE * len(order)))])
    return keys[kept], frames[kept]


@cache
def _db_to_power() -> NDArray[np.float32]:
    """A lookup table from the bits of a float16 in dB to power, which is faster than `10 ** x`."""
    db = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    return np.power(10, np.where(np.isfinite(db), db, 0).clip(-200, 200).astype(np.float32) / 10)


@dataclass(frozen=True)
class FingerprintMatch:
    shift: int  # Frame i of the first is frame i + shift of the second.
    similarity: float


def match(first: Levels, second: Levels, shifts: Sequence[int]) -> FingerprintMatch | None:
    """Verify that two fingerprints are the same recording throughout, at some alignment.

    `shifts` are the offsets between their shared keys, in frames and sorted.
    """
    for shift in _candidate_shifts(shifts):
        overlap = _overlap(first, second, shift)
        if overlap and _mismatch_rate(*overlap) <= _MAX_MISMATCH_RATE:
            similarity = _delta_correlation(*overlap)
            if similarity >= _MIN_CORRELATION:
                return FingerprintMatch(shift, similarity)
    return None


def _candidate_shifts(shifts: Sequence[int]) -> Iterator[int]:
    """The modes of the shifts, the commonest first."""
    remaining = np.asarray(shifts)
    for _ in range(_MAX_ALIGNMENTS):
        if not len(remaining):
            return
        first, stop = np.searchsorted(
            remaining, [remaining - SHIFT_TOLERANCE, remaining + SHIFT_TOLERANCE + 1]
        )
        best = (stop - first).argmax()
        shift = round(remaining[first[best] : stop[best]].mean())
        yield shift
        remaining = remaining[np.abs(remaining - shift) > 2 * SHIFT_TOLERANCE]


def _overlap(first: Levels, second: Levels, shift: int) -> tuple[Amplitudes, Amplitudes] | None:
    """The aligned rows at equal gain, if they hold most of the duration and energy of either."""
    rows, frames = divmod(shift, ROW_HOP)
    start, stop = max(0, -rows), min(len(first), len(second) - rows - 1)
    if stop - start < _MIN_COVERAGE * min(len(first), len(second)):
        return None
    whole_one, whole_two = _AMPLITUDES.take(first), _AMPLITUDES.take(second)
    one, two = whole_one[start:stop], whole_two[start + rows : stop + rows + 1]
    if not (_covers_most(one, whole_one) or _covers_most(two, whole_two)):
        return None
    two = two[:-1] + (two[1:] - two[:-1]) * (frames / ROW_HOP)
    return one, two * (one.sum() / two.sum())


def _covers_most(part: Amplitudes, whole: Amplitudes) -> bool:
    """Energy counts too, or two videos with one background and different events could match."""
    energy = float(np.square(part).sum() / np.square(whole).sum())
    return min(len(part) / len(whole), energy) >= _MIN_COVERAGE


def _mismatch_rate(one: Amplitudes, two: Amplitudes) -> float:
    """The share of half-second windows whose spectra differ, as when only one has an event."""
    starts = np.arange(0, len(one) - _WINDOW_ROWS // 2, _WINDOW_ROWS) * one.shape[1]
    distance, total = (np.add.reduceat(x.ravel(), starts) for x in (np.abs(one - two), one + two))
    return float(np.mean(distance > _MISMATCH_DISTANCE * (total + _QUIET_LEVEL * total.mean())))


def _delta_correlation(one: Amplitudes, two: Amplitudes) -> float:
    """The correlation of the time-frequency deltas, which is 0 for two takes of a steady noise.

    Silence is ignored, and the deltas are clipped so that a few onsets cannot dominate.
    """
    first, second = 20 * np.log10(one), 20 * np.log10(two)
    louder = np.maximum(first, second)
    in_row = louder.max(axis=1, keepdims=True) - _ROW_RANGE_DB
    floor = max(first.min(), second.min(), louder.max() - _RANGE_DB)
    is_audible = louder > np.maximum(in_row, floor)
    is_audible = is_audible[_DELTA_ROWS:, 1:] & is_audible[:-_DELTA_ROWS, :-1]
    if is_audible.sum() < _MIN_CELLS:
        return 0
    deltas = (np.diff(db[_DELTA_ROWS:] - db[:-_DELTA_ROWS])[is_audible] for db in (first, second))
    a, b = (delta.clip(-_MAX_DELTA_DB, _MAX_DELTA_DB) for delta in deltas)
    return float((a * b).mean() / (np.sqrt((a * a).mean() * (b * b).mean()) + 1e-3))
