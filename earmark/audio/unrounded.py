"""Decode quiet audio again, without the resampled cache's rounding to 16 bits.

An encoder that normalises the level would amplify the rounding noise with the sound.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from tempfile import TemporaryFile

import numpy as np

from earmark.audio.decode import FULL_SCALE, SAMPLE_RATE, Samples, UnreadableAudioError
from earmark.audio.resample import Excerpt, SampleReader, samples_between

# The noise is 11 dB below one step, and a spectrogram's peak is some 10 dB above its mean. So with
# this allowance the noise is still over 10 dB below the spectrogram's floor.
_ALLOWANCE_DB = 10


def rounding_matters(windows: Samples, range_db: float) -> bool:
    """Whether the noise could show in any window's top `range_db`. Digital silence has none."""
    power = np.square(windows).mean(axis=1) * FULL_SCALE**2
    return bool(((power > 0) & (power < 10 ** ((range_db - _ALLOWANCE_DB) / 10))).any())


def read_spans(excerpt: Excerpt, rate: int, spans: Sequence[tuple[int, int]]) -> Iterator[Samples]:
    """Each span of samples at `rate`. They must ascend. Nothing, if the file has become unreadable.

    All are decoded first, so that a file that fails part of the way gives none.
    """
    with TemporaryFile() as file, suppress(UnreadableAudioError, FileNotFoundError):
        with closing(_ForwardReader(excerpt)) as audio:
            file.writelines(audio.read_at(rate, *span).tobytes() for span in spans)
        file.seek(0)
        for start, stop in spans:
            yield np.frombuffer(file.read(4 * (stop - start)), np.float32)


class _ForwardReader(SampleReader):
    """Decodes an excerpt once, so no read may start before the one before it."""

    def __init__(self, excerpt: Excerpt) -> None:
        self._first, self._held = excerpt.start_s * SAMPLE_RATE, np.zeros(0, np.float32)
        self._blocks = samples_between(excerpt.recording, self._first, excerpt.end_s * SAMPLE_RATE)

    def read(self, start: int, stop: int) -> Samples:
        while True:
            passed = min(max(0, start - self._first), len(self._held))
            self._first, self._held = self._first + passed, self._held[passed:]
            if self._first + len(self._held) >= stop or (block := next(self._blocks, None)) is None:
                break
            self._held = np.concatenate([self._held, block])
        samples, offset = np.zeros(stop - start, np.float32), max(0, self._first - start)
        found = self._held[: max(0, stop - self._first)]
        samples[offset : offset + len(found)] = found
        return samples

    def close(self) -> None:
        self._blocks.close()
