"""An epoch of WAL-Net on 10 s clips from the cache, against the same network in plain PyTorch."""

from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import synthetic_audio
import torch
from harness import Benchmark
from torch import nn
from torch.nn import functional as F

from earmark.audio.feature_cache import CachedClips, FeatureCache, Window, write_shard
from earmark.audio.specs import SPECS
from earmark.nn import devices, models, trainers
from earmark.nn.clips import LabelledClips
from earmark.nn.trainers import TrainConfig

SPEC, CLIPS, FRAMES, LABELS, BATCH, RATE = SPECS["walnet"], 32, 864, 527, 8, 3e-4


@contextmanager
def prepare(folder, scale):
    count = BATCH * max(1, round(CLIPS * scale / BATCH))
    blocks = (
        (str(number), block, frames[start : start + SPEC.block_frames])
        for number in range(count)
        for frames in [synthetic_audio.logmel(FRAMES, SPEC.bands, number)]
        for block, start in enumerate(range(0, FRAMES, SPEC.block_frames))
    )
    write_shard(folder, SPEC, blocks)
    yield (folder, count), count


def _start(inputs):
    """The clips, and the model and trainer as `earmark train` makes them, at a constant rate."""
    folder, count = inputs
    windows = [Window(str(number), range(FRAMES)) for number in range(count)]
    targets = np.random.default_rng(0).random((count, LABELS)) < 0.02
    train = LabelledClips(CachedClips(FeatureCache(folder, SPEC), windows), targets)
    model = models.build("walnet", LABELS)
    config = TrainConfig(1, BATCH, RATE, seed=0, device="cpu", as_published=True)
    return train, model, models.trainer_class(model)(model, train, config)


@contextmanager
def ours(inputs):
    devices.keep_freed_memory()
    # An epoch ends by measuring batch norm's statistics on 64 clips, however many it had.
    # That is one part in a thousand of the paper's epoch, and would be a quarter of this one.
    trainers.UPDATE_BN_CLIPS = 1
    *_, trainer = _start(inputs)

    def run(number, timer):
        with timer:
            return trainer.epoch(number + 1, lambda frames: None)

    yield run


@contextmanager
def ours_in_float32(inputs):
    devices.has_bfloat16 = lambda device: False
    with ours(inputs) as run:
        yield run


def plain(model):
    """The paper's layers as torch.nn has them, holding the model's weights."""
    layers, weights = [], model.state_dict()

    def convolution(name, inputs, filters):
        conv, norm = nn.Conv2d(inputs, filters, 3, padding=1, bias=False), nn.BatchNorm2d(filters)
        conv.weight.data.copy_(weights[f"{name}.conv.weight"])
        return [conv, norm, nn.ReLU(inplace=True)]

    for n, (inputs, filters) in enumerate(pairwise((1, 16, 32, 64, 128, 256))):
        layers += convolution(f"l1_to_l5.{n}.first", inputs, filters)
        layers += [*convolution(f"l1_to_l5.{n}.second", filters, filters), nn.MaxPool2d(2)]
    l7, l8 = nn.Conv2d(512, 1024, 2), nn.Conv2d(1024, model.n_labels, 1)
    l7.weight.data.copy_(weights["l7.weight"].view(1024, 2, 512, 2).permute(0, 2, 3, 1))
    l8.weight.data.copy_(weights["output.weight"][..., None, None])
    l7.bias.data.copy_(weights["l7.bias"])
    l8.bias.data.copy_(weights["output.bias"])
    layers += [*convolution("l6", 256, 512), nn.MaxPool2d(2), l7, nn.ReLU(inplace=True), l8]
    return nn.Sequential(*layers, nn.Sigmoid())


@contextmanager
def theirs(inputs):
    train, model, _ = _start(inputs)
    network, count = plain(model), len(train.targets)
    optimiser = torch.optim.Adam(network.parameters(), RATE)

    def run(number, timer):
        losses = []
        with timer:
            order = np.random.default_rng([0, number + 1]).permutation(count)
            for batch in order.reshape(-1, BATCH):
                x = torch.from_numpy(np.stack([train.clips.read(index) for index in batch])).float()
                scores = network((x[:, None] + 35) / 25).mean((2, 3))
                loss = F.binary_cross_entropy(
                    scores, torch.from_numpy(train.targets[batch]).float()
                )
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                losses.append(loss.item())
        return np.mean(losses)

    yield run


def difference(inputs, mine, other):
    """Both start from the same weights and take the same batches, so their losses keep in step."""
    return abs(mine - other) / other


BENCHMARK = Benchmark(
    *("walnet_train", "plain PyTorch", 3, "clips/s", 5, prepare, ours, theirs, difference, 0.02),
    differs_in="of the loss",
    needs_bfloat16=True,
    variants={"walnet_train_float32": ours_in_float32},
)
