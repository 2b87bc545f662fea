"""An audio fingerprint, made from log-mels: keys that find candidates, and levels to check them."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from earmark.audio.feature_cache import Frames
from earmark.audio.specs import SPECS
from earmark.datasets.passages import METHOD

SPEC = SPECS["walnet"]
BANDS = 32  # Of three mel bands each, up to 8 kHz. Codecs cut what lies above.
STEP = 4  # Frames from one row of levels to the next.
FLOOR_DB = -90.0
DB_PER_LEVEL = 0.5

# Smoothing over 0.17 s hides where the frames fell, so a trim need not be whole frames.
_SMOOTHING = np.hanning(17)[1:-1].astype(np.float32) / 8
_KEY_BANDS = 26
_KEY_DEPTH_DB = 50  # Below the loudest band, there is only what the codec left.
_SYMBOLS = 6
_SYMBOL_FRAMES = 8
_LEAST_CHANGE_DB = 0.3
_ALWAYS_KEPT = 256
_KEPT_SHARE = 0.25


@dataclass(frozen=True)
class Print:
    levels: NDArray[np.uint8]  # (rows, bands)
    keys: NDArray[np.int64]
    frames: NDArray[np.int64]  # Where each key is.


def fingerprint(log_mels: Frames) -> Print:
    power = _powers().take(log_mels[:, 1 : 1 + 3 * BANDS].view(np.uint16))
    bands = (power[:, 0::3] + power[:, 1::3] + power[:, 2::3]) / 3
    # A plain sum, in a fixed order: a matrix product's rounding varies with the thread count.
    rows = len(bands) - len(_SMOOTHING) + 1
    smooth = np.zeros((rows, BANDS), np.float32)
    for start, weight in enumerate(_SMOOTHING):
        smooth += weight * bands[start : start + rows]
    db = np.maximum(10 * np.log10(smooth), FLOOR_DB)
    levels = np.rint((db[::STEP] - FLOOR_DB) / DB_PER_LEVEL).clip(max=255).astype(np.uint8)
    return Print(levels, *_thinned(*_keys(db[:, :_KEY_BANDS])))


def _keys(db: NDArray[np.float32]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """A symbol says which band changes most against the rest, and which way. A key is six of them.

    Gain and a steady spectrum cancel out, and the greatest change is the last that a codec hides.
    """
    db = np.maximum(db, db.max(axis=1, keepdims=True) - _KEY_DEPTH_DB)
    change = db[_SYMBOL_FRAMES:] - db[:-_SYMBOL_FRAMES]
    change -= change.mean(axis=1, keepdims=True)
    band = np.abs(change).argmax(axis=1)
    greatest = change[np.arange(len(change)), band]
    symbols = 2 * band + (greatest > 0)

    span = (_SYMBOLS - 1) * _SYMBOL_FRAMES
    starts = np.arange(len(symbols) - span)
    places = starts[:, None] + _SYMBOL_FRAMES * np.arange(_SYMBOLS)
    keys = (symbols[places] << 6 * np.arange(_SYMBOLS)).sum(axis=1)
    is_lively = (np.abs(greatest) >= _LEAST_CHANGE_DB)[places].all(axis=1)
    frames = np.flatnonzero(is_lively & (np.diff(keys, prepend=-1) != 0))
    return keys[frames] | METHOD << 6 * _SYMBOLS, frames


def _thinned(
    keys: NDArray[np.int64], frames: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Choose keys by their value, so that a copy chooses the same ones. A loop counts once."""
    lots = keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    _, order = np.unique(lots, return_index=True)
    kept = np.sort(order[: max(_ALWAYS_KEPT, round(_KEPT_SHARE * len(order)))])
    return keys[kept], frames[kept]


@cache
def _powers() -> NDArray[np.float32]:
    """The power for each bit pattern of a float16 in dB. Looking it up is the quickest way."""
    db = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    return np.power(10, np.where(np.isfinite(db), db, 0).clip(-200, 200).astype(np.float32) / 10)
