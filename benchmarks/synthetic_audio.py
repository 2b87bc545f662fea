"""Input for the benchmarks. Only numpy is needed for log-mels."""

import subprocess
from itertools import chain

import numpy as np

RATE = 44_100
_CODECS = {"webm": "libopus", "m4a": "aac"}


def sound(seconds, seed):
    """Noise and a tone that come and go, as float32 samples."""
    rng, count = np.random.default_rng(seed), round(seconds * RATE)
    loudness = np.repeat(rng.uniform(0.05, 0.4, count // 8192 + 1), 8192)[:count]
    tone = np.sin(np.arange(count, dtype=np.float32) * rng.uniform(0.02, 0.5))
    return loudness.astype(np.float32) * (tone + rng.random(count, np.float32) - 0.5)


def write_files(folder, lengths_s, seed=0):
    """16-bit WAV files, none of which is a copy of another. Returns their paths."""
    import soundfile

    folder.mkdir(parents=True)
    paths = [folder / f"{number:05}.wav" for number in range(len(lengths_s))]
    for number, (path, seconds) in enumerate(zip(paths, lengths_s, strict=True)):
        with soundfile.SoundFile(path, "w", RATE, 1, "PCM_16") as file:
            for start in range(0, seconds, 10):
                piece = sound(min(10, seconds - start), [seed, number, start])
                file.write((piece * 32_767).astype(np.int16))
    return paths


def write_downloads(folder, count, seconds, suffix):
    """Stereo files at 128 kbit/s, as YouTube's are: Opus at 48 kHz in WebM, or AAC in M4A.

    Encoding is slow, so they hold the same audio. Their titles give each a hash of its own.
    """
    folder.mkdir(parents=True)
    left, other = sound(seconds, 0), sound(seconds, 1)
    samples = np.stack([left, (left + other) / 2], axis=1)
    ffmpeg, encoded = ["ffmpeg", "-v", "error"], folder.parent / f"encoded.{suffix}"
    source = f"-f f32le -ar {RATE} -ac 2 -i - -c:a {_CODECS[suffix]} -b:a 128k".split()
    subprocess.run([*ffmpeg, *source, encoded], input=samples.tobytes(), check=True)
    paths = [folder / f"{number:05}.{suffix}" for number in range(count)]
    for start in range(0, count, 100):
        copies = (["-c", "copy", "-metadata", f"title={p.stem}", p] for p in paths[start:][:100])
        subprocess.run([*ffmpeg, "-i", encoded, *chain.from_iterable(copies)], check=True)
    return paths


def logmel(frames, bands, seed):
    """Noise whose level and colour wander, in dB."""
    rng = np.random.default_rng(seed)
    coarse = rng.uniform(-70, -10, (frames // 16 + 1, bands // 4 + 1))
    smooth = coarse.repeat(16, axis=0).repeat(4, axis=1)[:frames, :bands]
    return (smooth + rng.normal(0, 5, (frames, bands))).astype(np.float16)


class InMemory:
    """Log-mels as the clips that `earmark.nn` reads."""

    def __init__(self, logmels):
        self.logmels = logmels
        self.lengths = [len(each) for each in logmels]

    def read(self, index):
        return self.logmels[index]
