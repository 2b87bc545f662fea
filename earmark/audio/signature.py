"""A file's signature, for grouping: a hash of its samples, and its spectral fine structure.

Slices of one recording share a microphone, a room and any steady hum, and often some seconds too.
Each leaves the same small peaks and dips in their long-term average spectra. The broad shape of
the spectrum, which different recordings of one kind of sound also share, is taken out.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from earmark.audio.decode import Samples, UnreadableAudioError, open_audio

LONGEST_SLICE_S = 61
_RATE, _N_FFT = 16_000, 2048
_BINS = slice(6, 896)  # 50 Hz to 7 kHz.
_TREND_BINS = 31
_FLOOR = 1e-4  # Of the strongest bin. Further down there is only what rounding and codecs leave.
_CLIP_AT = 3  # Median deviations, so that the few peaks of a shared pitch cannot decide.
_LEVELS = 127

Spectrum = NDArray[np.int8]


def signature(path: Path, channel: int | None) -> tuple[str | None, Spectrum | None]:
    """The hash and the spectrum. A silent file has neither, and a long one a hash of its start."""
    with suppress(UnreadableAudioError), open_audio(path) as audio:
        digest, mono, is_silent = hashlib.sha256(), [], True
        has_channel = channel is not None and channel < audio.channels
        left = LONGEST_SLICE_S * audio.rate
        for block in audio.blocks:
            digest.update(block[:left].tobytes())
            mono.append(block[:, channel] if has_channel else block.mean(axis=1))
            is_silent = is_silent and not block.any()
            if (left := left - len(block)) < 0:
                return None if is_silent else digest.hexdigest()[:32], None
        if not is_silent:
            samples = soxr.resample(np.concatenate(mono), audio.rate, _RATE, "MQ")
            return digest.hexdigest()[:32], _fine_structure(samples)
    return None, None


def unit_vectors(spectra: NDArray[np.int8]) -> NDArray[np.float32]:
    """Centre and normalise (files, bins), so that dot products are Pearson correlations.

    A spectrum that is nearly empty, as a clean tone's is, stays short of unit length. It says too
    little about where it was recorded.
    """
    centred = spectra - spectra.mean(axis=1, keepdims=True, dtype=np.float32)
    min_norm = _LEVELS / _CLIP_AT * np.sqrt(spectra.shape[1])
    norms = np.linalg.norm(centred, axis=1)[:, None].clip(min_norm)
    vectors: NDArray[np.float32] = centred / norms
    return vectors.astype(np.float32)


def _fine_structure(samples: Samples) -> Spectrum:
    padded = np.pad(samples, (0, max(0, _N_FFT - len(samples))))
    frames = sliding_window_view(padded, _N_FFT)[:: _N_FFT // 4]
    mean = np.abs(np.fft.rfft(frames * np.hanning(_N_FFT).astype(np.float32))).mean(axis=0)[_BINS]
    level = np.log(mean.clip(max(_FLOOR * mean.max(), 1e-12)))
    around = sliding_window_view(np.pad(level, _TREND_BINS // 2, "reflect"), _TREND_BINS)
    detail = level - np.sort(around, axis=1)[:, _TREND_BINS // 2]
    scale = _CLIP_AT * max(float(np.median(np.abs(detail))), 0.01)
    fine: Spectrum = np.rint((detail / scale).clip(-1, 1) * _LEVELS).astype(np.int8)
    return fine
