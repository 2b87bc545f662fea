"""Runs' folders made without training, and audio with tones that their probe finds."""

import numpy as np
import soundfile
from encoders import write_whisper

from earmark.audio import features, pretrained
from earmark.audio.specs import EmbeddingSpec
from earmark.runs import saved_model
from earmark.workspace.settings import TrainSettings

PITCHES = {"hum": 400, "=whistle, shrill": 3000}
HUM, WHISTLE = PITCHES


def scene(seconds, sounds, rate=16_000, seed=0):
    """Noise, with a tone for each (label, start_s, end_s)."""
    time = np.arange(round(seconds * rate)) / rate
    samples = np.random.default_rng(seed).normal(0, 0.02, len(time))
    for label, start_s, end_s in sounds:
        is_on = (start_s <= time) & (time < end_s)
        samples[is_on] += 0.3 * np.sin(2 * np.pi * PITCHES[label] * time[is_on])
    return samples.astype(np.float32)


def write_scene(path, seconds, sounds, rate=16_000):
    soundfile.write(path, scene(seconds, sounds, rate), rate)
    return path


def write_probe(folder, write_encoder=write_whisper):
    """Its projection is a ridge regression from frames to each tone and to none."""
    import torch

    from earmark.nn import models

    encoder = pretrained.find(str(write_encoder(folder.with_suffix(".encoder"))), folder)
    spec = EmbeddingSpec.for_encoder(encoder)
    sounds = [(label, 5.5 * n + 3, 5.5 * n + 5) for n, label in enumerate([HUM, WHISTLE] * 4)]
    frames = features.embed(np.pad(scene(48, sounds, seed=1), spec.hop), spec, "cpu").astype("f4")
    targets = np.tile(np.float32([0, 0, 1]), (len(frames), 1))
    for label, start_s, end_s in sounds:
        targets[round(2 * start_s) : round(2 * end_s)] = label == HUM, label == WHISTLE, 0
    centre = frames.mean(0) / 2
    gram = (frames - centre).T @ (frames - centre)
    ridge = 1e-3 * frames.var(0).sum() * np.eye(len(gram))
    weights = {
        "centre": centre,
        "axes": np.linalg.solve(gram + ridge, (frames - centre).T @ targets),
        "smoothing": [0.25, 0.5, 0.25],
        "adaptation": 1,
        "hidden.weight": np.eye(3),
        "hidden.bias": np.zeros(3),
        "output.weight": 5 * np.eye(2, 3),
        "output.bias": [-4.5, -4.5],
    }
    model = models.build("probe", 2, width=encoder.width)
    model.load_weights({k: torch.tensor(np.float32(v)).contiguous() for k, v in weights.items()})
    return _write(folder, "probe", model, encoder)


def write_cnn(folder, name):
    """Its weights are random, and scaled up until its scores vary with the audio."""
    from earmark.nn import models

    model = models.build(name, 2)
    for key, weight in model.state_dict().items():
        if key.endswith("weight") and weight.ndim > 1:
            weight *= 2.4 if name == "walnet" else 1.5
    return _write(folder, name, model, None)


def _write(folder, name, model, encoder):
    settings, thresholds = TrainSettings(model=name), (0.5, 0.5)
    config = saved_model.ModelConfig(
        settings=settings, labels=tuple(PITCHES), thresholds=thresholds, encoder=encoder
    )
    saved_model.write(folder, config, model)
    return folder
