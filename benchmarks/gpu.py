"""Time epochs of WAL-Net on a GPU. It needs only torch and numpy, and no install of earmark.

    python benchmarks/gpu.py [--clips 21508] [--batch-size 8 64] [--short 0.07] [--device cuda]

The loop and the loader are those of `earmark train`. The clips come from memory, not from Parquet.
The first epoch warms up, and the time is that of the fastest other one.
"""

import argparse
import json
import sys
import time
from pathlib import Path

import numpy as np
import synthetic_audio
import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from earmark.nn import devices
from earmark.nn.clips import LabelledClips
from earmark.nn.trainers import MILTrainer, TrainConfig
from earmark.nn.walnet import WalNet

LABELS, DISTINCT = 527, 512


def measure(train, device, batch_size, epochs):
    model = WalNet(LABELS, "mean").to(device, memory_format=torch.channels_last)
    trainer = MILTrainer(model, train, TrainConfig(epochs, batch_size, 3e-4, seed=0))
    seconds = []
    for number in range(1, epochs + 1):
        started = time.perf_counter()
        loss = trainer.epoch(number, lambda frames: None)
        model.l6.norm.running_mean.cpu()  # Waits for the last of the epoch's work.
        seconds.append(time.perf_counter() - started)
    return {
        "device": torch.cuda.get_device_name() if device.type == "cuda" else device.type,
        "bfloat16": devices.has_bfloat16(device),
        "batch_size": batch_size,
        "epoch_s": min(seconds[1:]),
        "clips_per_s": len(train.targets) / min(seconds[1:]),
        "loss": loss,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--clips", type=int, default=21_508)
    parser.add_argument("--frames", type=int, default=862, help="in a clip. The default is 10 s")
    parser.add_argument(
        "--short", type=float, default=0.07, help="the share of shorter clips, as in AudioSet"
    )
    parser.add_argument("--batch-size", type=int, nargs="+", default=[8, 64])
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()
    if options.epochs < 2:
        parser.error("--epochs should be at least 2")
    try:
        device = devices.choose(options.device)
    except devices.DeviceUnavailableError as error:
        parser.error(str(error))

    devices.keep_freed_memory()
    count = options.clips
    rng = np.random.default_rng(0)
    shares = np.where(rng.random(DISTINCT) < options.short, rng.uniform(0.2, 1, DISTINCT), 1)
    lengths = (options.frames * shares[:count]).astype(int)
    distinct = [synthetic_audio.logmel(frames, 128, n) for n, frames in enumerate(lengths)]
    clips = synthetic_audio.InMemory([distinct[n % DISTINCT] for n in range(count)])
    train = LabelledClips(clips, rng.random((count, LABELS)) < 2 / LABELS)
    for batch_size in options.batch_size:
        print(json.dumps(measure(train, device, batch_size, options.epochs)), flush=True)


if __name__ == "__main__":
    main()
