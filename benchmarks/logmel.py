"""Log-mels of decoded 10 s clips, against librosa."""

from contextlib import contextmanager

import numpy as np
import synthetic_audio
from harness import Benchmark

CLIPS, DISTINCT, CLIP_S = 240, 12, 10


@contextmanager
def prepare(folder, scale):
    count = max(1, round(CLIPS * scale))
    yield count, count * CLIP_S


def librosa_logmel(samples):
    import librosa

    mel = librosa.feature.melspectrogram(y=samples, sr=44_100, n_fft=1024, hop_length=512)
    return librosa.power_to_db(mel, top_db=None).T


def _rounds(count, compute):
    clips = [synthetic_audio.sound(CLIP_S, seed) for seed in range(min(count, DISTINCT))]

    def run(number, timer):
        with timer:
            for index in range(count):
                last = compute(clips[(number + index) % len(clips)])
        return last

    return run


@contextmanager
def ours(count):
    from earmark.audio.logmel import log_mel
    from earmark.audio.specs import SPECS

    spec = SPECS["walnet"]

    def in_blocks(samples):
        """As the `features` stage calls it."""
        padded, step = np.pad(samples, spec.window // 2), spec.block_frames * spec.hop
        starts = range(0, len(samples) + 1, step)
        reach = step + spec.window - spec.hop
        return np.concatenate([log_mel(padded[start : start + reach], spec) for start in starts])

    yield _rounds(count, in_blocks)


@contextmanager
def theirs(count):
    yield _rounds(count, librosa_logmel)


def difference(count, mine, other):
    return np.abs(mine - other).max()


BENCHMARK = Benchmark(
    "logmel", "librosa", 3, "× real time", 7, prepare, ours, theirs, difference, 0.1, "dB"
)
