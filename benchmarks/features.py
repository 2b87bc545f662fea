"""From a folder of WAV, Opus or AAC files to stored log-mels, against lhotse and librosa."""

import multiprocessing
import os
import shutil
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial

import commands
import numpy as np
import synthetic_audio
from harness import Benchmark
from logmel import librosa_logmel

KALDI_SHIFT = 256
"""lhotse centres its frames half a hop later than librosa."""
LOSSY_FLOOR_DB = -40
"""Each side rounds Opus and AAC to 16 bits at another step, which shows in quieter bands."""


@contextmanager
def prepare(suffix, count, seconds, folder, scale):
    count = max(4, round(count * scale))
    if suffix == "wav":
        files = synthetic_audio.write_files(folder / "audio", [seconds] * count)
    else:
        files = synthetic_audio.write_downloads(folder / "audio", count, seconds, suffix)
    os.sync()
    with commands.prefect_server(folder):
        yield (folder, files), count * seconds


@contextmanager
def ours(inputs):
    import earmark

    folder, files = inputs
    listed, workspace = commands.write_list(folder / "list.csv", files), folder / "workspace"

    def run(number, timer):
        commands.earmark("import", "csv", listed, "--name", "files", "-w", workspace)
        with timer:
            commands.earmark("features", "files", "-w", workspace)
        stored = earmark.open(workspace).features("files")
        assert len(stored) == len(files)
        last = np.asarray(stored[len(files) - 1][0])
        shutil.rmtree(workspace)
        os.sync()
        return last

    yield run


def _pool():
    """One single-threaded process for each core."""
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
    return ProcessPoolExecutor(os.cpu_count(), multiprocessing.get_context("spawn"))


@contextmanager
def with_lhotse(inputs):
    """Its torch extractor and default storage. It decodes Opus and AAC with torchcodec.

    It takes only the first channel, because its downmix decodes a file once for each.
    """
    pool = _pool()
    import librosa
    import torch
    from lhotse import CutSet, Fbank, FbankConfig, MonoCut, Recording

    folder, files = inputs
    framing = {"frame_length": 1024 / 44_100, "frame_shift": 512 / 44_100}
    plain = {"remove_dc_offset": False, "preemph_coeff": 0.0, "window_type": "hanning"}
    fbank = Fbank(FbankConfig(sampling_rate=44_100, num_filters=128, **framing, **plain))
    # The same work as with its own window and filters, but numbers that can be compared.
    fbank.extractor._fb.data = torch.from_numpy(librosa.filters.mel(sr=44_100, n_fft=1024).T)
    fbank.extractor.wav2win._window.data = torch.hann_window(1024)
    stored, jobs = folder / "lhotse", os.cpu_count()
    recordings = [Recording.from_file(file).resample(44_100) for file in files]
    listed = CutSet.from_cuts(MonoCut(r.id, 0, r.duration, 0, recording=r) for r in recordings)

    def run(number, timer):
        with timer:
            cuts = listed.compute_and_store_features(
                fbank, stored, num_jobs=jobs, executor=pool, progress_bar=False
            )
            cuts.to_file(stored / "cuts.jsonl.gz")
        assert len(cuts) == len(files)
        [last] = [cut for cut in cuts if cut.recording_id == files[-1].stem]
        output = last.load_audio()[0], last.load_features() * 10 / np.log(10)
        shutil.rmtree(stored)
        os.sync()
        return output

    with pool:
        yield run


def librosa_features(file):
    """`load` reads Opus and AAC through ffmpeg, and warns that it does."""
    import librosa

    with warnings.catch_warnings(action="ignore"):
        samples, _ = librosa.load(file, sr=44_100)
    return librosa_logmel(samples)


def save_with_librosa(folder, file):
    np.save(folder / file.stem, librosa_features(file))


@contextmanager
def with_librosa(inputs):
    folder, files = inputs
    stored = folder / "librosa"

    def run(number, timer):
        stored.mkdir()
        with timer:
            save = partial(save_with_librosa, stored)
            list(pool.map(save, files, chunksize=max(1, len(files) // 100)))
        assert len(list(stored.iterdir())) == len(files)
        last = np.load(stored / f"{files[-1].stem}.npy")
        shutil.rmtree(stored)
        os.sync()
        return last

    with _pool() as pool:
        yield run


def from_librosa(inputs, mine, other):
    if inputs[1][-1].suffix == ".wav":
        return np.abs(mine - other).max()
    # Some ffmpegs give the padding of AAC's last frame, which is up to two frames here.
    assert abs(len(mine) - len(other)) <= 2
    frames = slice(min(len(mine), len(other)) - 2)
    return np.abs(mine[frames].clip(LOSSY_FLOOR_DB) - other[frames].clip(LOSSY_FLOOR_DB)).max()


def from_lhotse(inputs, mine, other):
    """Their frames fall at different times, so each is held to librosa at its own."""
    samples, features = other
    shifted = librosa_logmel(samples[KALDI_SHIFT:])
    inner = slice(2, len(features) - 2)  # lhotse mirrors the ends, and librosa pads with zeros.
    return max(
        from_librosa(inputs, mine, librosa_features(inputs[1][-1])),
        from_librosa(inputs, features[inner], shifted[inner]),
    )


def benchmark(name, suffix, count, seconds):
    return Benchmark(
        *(name, "lhotse", 2, "× real time", 3, partial(prepare, suffix, count, seconds)),
        *(ours, with_lhotse, from_lhotse, 0.1, "dB"),
        other_peers={"librosa": (with_librosa, from_librosa)},
    )


WAV = benchmark("features", "wav", 1440, 10)
OPUS = benchmark("features_opus", "webm", 16, 240)
AAC = benchmark("features_aac", "m4a", 24, 240)
