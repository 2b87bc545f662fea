"""The Piczak CNN over every segment of long recordings, against the same window by window."""

from contextlib import contextmanager

import librosa
import numpy as np
import synthetic_audio
import torch
from harness import Benchmark
from torch import nn

from earmark.nn import devices, inference, models

CLIPS, FRAMES, LABELS, BATCH = 4, 10_331, 78, 256  # Four minutes each: 1,024 segments.


@contextmanager
def prepare(folder, scale):
    clips = [synthetic_audio.logmel(FRAMES, 60, n) for n in range(max(1, round(CLIPS * scale)))]
    yield clips, len(clips) * (1 + (FRAMES - 101) // 10)


def _model():
    model = models.build("piczak", LABELS)
    model.output.weight.data *= 10  # As confident as a trained model, so that errors show.
    return model


@contextmanager
def ours(clips):
    model = _model().for_inference()  # Loading the weights is not timed, on either side.

    def run(number, timer):
        with timer:
            scores = list(inference.score_segments(model, synthetic_audio.InMemory(clips), "cpu"))
        return np.concatenate(scores)

    yield run


@contextmanager
def ours_in_float32(clips):
    devices.has_bfloat16 = lambda device: False
    with ours(clips) as run:
        yield run


def plain(model):
    """The paper's layers as torch.nn has them, holding the model's weights."""
    first, second = nn.Conv2d(2, 80, (57, 6)), nn.Conv2d(80, 80, (1, 3))
    first.load_state_dict(model.first.state_dict())
    second.load_state_dict(
        {"weight": model.second.weight.view(80, 80, 1, 3), "bias": model.second.bias}
    )
    third, fourth = model.hidden
    third.weight.data = third.weight.data.view(-1, 10, 80).mT.flatten(1)
    layers = [first, nn.ReLU(inplace=True), nn.MaxPool2d((4, 3), (1, 3))]
    layers += [second, nn.ReLU(inplace=True), nn.MaxPool2d((1, 3)), nn.Flatten()]
    layers += [third, nn.ReLU(inplace=True), fourth, nn.ReLU(inplace=True), model.output]
    return nn.Sequential(*layers, nn.Softmax(1)).eval()


@contextmanager
def theirs(clips):
    """In batches, with the deltas computed once for each clip."""
    network = plain(_model())

    def batches(clip):
        levels = clip.astype(np.float32).clip(min=-80).T
        both = np.stack([levels, librosa.feature.delta(levels, mode="nearest")])
        for windows in torch.from_numpy(both).unfold(2, 101, 10).permute(2, 0, 1, 3).split(BATCH):
            level, delta = windows.unbind(1)
            means = level.mean(2, keepdim=True)
            scaled = (level - means) / 6 + (means - means.mean(1, keepdim=True)) / 20
            yield torch.stack([scaled, delta], 1)

    def run(number, timer):
        with timer, torch.inference_mode():
            scores = [network(batch) for clip in clips for batch in batches(clip)]
        return torch.cat(scores).numpy()

    yield run


def difference(clips, mine, other):
    return np.abs(mine - other).max()


BENCHMARK = Benchmark(
    *("piczak_detect", "window by window", 6, "segments/s", 5, prepare, ours, theirs, difference),
    tolerance=0.05,
    differs_in="in a score",
    needs_bfloat16=True,
    variants={"piczak_detect_float32": ours_in_float32},
)
