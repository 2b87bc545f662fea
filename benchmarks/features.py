"""From a folder of WAV files to stored log-mels, against lhotse."""

import multiprocessing
import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

import commands
import numpy as np
import soundfile
import synthetic_audio
from harness import Benchmark
from logmel import librosa_logmel

FILES, FILE_S = 1440, 10
KALDI_SHIFT = 256
"""lhotse centres its frames half a hop later than librosa."""


@contextmanager
def prepare(folder, scale):
    files = synthetic_audio.write_files(folder / "audio", [FILE_S] * max(4, round(FILES * scale)))
    os.sync()
    with commands.prefect_server(folder):
        yield (folder, files), len(files) * FILE_S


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


@contextmanager
def theirs(inputs):
    """Its torch extractor and default storage, in one single-threaded process for each core."""
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
    import librosa
    import torch
    from lhotse import CutSet, Fbank, FbankConfig, Recording, RecordingSet

    folder, files = inputs
    framing = {"frame_length": 1024 / 44_100, "frame_shift": 512 / 44_100}
    plain = {"remove_dc_offset": False, "preemph_coeff": 0.0, "window_type": "hanning"}
    fbank = Fbank(FbankConfig(sampling_rate=44_100, num_filters=128, **framing, **plain))
    # The same work as with its own window and filters, but numbers that can be compared.
    fbank.extractor._fb.data = torch.from_numpy(librosa.filters.mel(sr=44_100, n_fft=1024).T)
    fbank.extractor.wav2win._window.data = torch.hann_window(1024)
    stored, jobs = folder / "lhotse", os.cpu_count()
    listed = CutSet.from_manifests(RecordingSet.from_recordings(map(Recording.from_file, files)))

    def run(number, timer):
        with timer:
            cuts = listed.compute_and_store_features(
                fbank, stored, num_jobs=jobs, executor=pool, progress_bar=False
            )
            cuts.to_file(stored / "cuts.jsonl.gz")
        assert len(cuts) == len(files)
        [last] = [cut.load_features() for cut in cuts if cut.recording_id == files[-1].stem]
        shutil.rmtree(stored)
        os.sync()
        return last * 10 / np.log(10)

    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        yield run


def difference(inputs, mine, other):
    """Their frames fall at different times, so each is held to librosa at its own."""
    samples, _ = soundfile.read(inputs[1][-1], dtype="float32")
    shifted = librosa_logmel(samples[KALDI_SHIFT:])
    inner = slice(2, len(other) - 2)  # lhotse mirrors the ends, and librosa pads them with zeros.
    return max(
        np.abs(mine - librosa_logmel(samples)).max(), np.abs(other[inner] - shifted[inner]).max()
    )


BENCHMARK = Benchmark(
    "features", "lhotse", 2, "× real time", 3, prepare, ours, theirs, difference, 0.1, "dB"
)
