"""The whole `earmark detect` command with the probe, here and at commit 7f4e960.

Each version trains its own probe on whisper-tiny, from the same clips of two synthetic sounds.
Today's runs two of Whisper's four layers, so one more row gives today's code the older run.
Each time is a whole process by wall clock, with its bytecode compiled beforehand.
"""

import json
from contextlib import contextmanager
from functools import partial

import numpy as np
import small_job
import soundfile
from harness import Benchmark
from synthetic_audio import RATE

BASELINE, ENCODER = "7f4e960", "openai/whisper-tiny"
PITCHES = {"hum": 300, "whistle": 2500}
EVERY_S, SOUND_S = 10, 2


def scene(label, seconds, rng, start_s=1.5, length_s=SOUND_S):
    """Noise, with a warbling tone in it."""
    samples, time = rng.normal(0, 0.01, seconds * RATE), np.arange(length_s * RATE) / RATE
    hz = PITCHES[label] * rng.uniform(0.9, 1.1)
    tone = np.sin(2 * np.pi * hz * time + rng.uniform(2, 20) * np.sin(rng.uniform(10, 40) * time))
    samples[round(start_s * RATE) :][: len(time)] += rng.uniform(0.1, 0.3) * tone
    return samples


def earmark(tree, *arguments):
    return small_job.python(tree, "-c", "from earmark.cli import main; main()", *arguments)


def train(folder):
    rng = np.random.default_rng(0)
    for label in PITCHES:
        (folder / "clips" / label).mkdir(parents=True)
        for take in range(20):
            clip = scene(label, 4, rng, start_s=rng.uniform(0, 1), length_s=3)
            soundfile.write(folder / "clips" / label / f"{take}.wav", clip, RATE)
    trees = {"new": small_job.CHECKOUT, "old": small_job.extract(BASELINE, folder / "baseline")}
    for name, tree in trees.items():
        small_job.prepare(tree)
        command = partial(earmark, tree, "-w", folder / f"{name}-workspace")
        command("import", "folder", folder / "clips", "--name", "tones")
        command("train", "tones", "--name", "probe", "--model", "probe", "--encoder", ENCODER)
        command("export", "probe", folder / name, "--as", "run")
    earmark(small_job.CHECKOUT, "export", folder / "new", folder / "onnx", "--as", "onnx")


@contextmanager
def prepare(seconds, folder, scale):
    if not (folder / "onnx").exists():
        train(folder)
    rng, seconds = np.random.default_rng(1), max(5, round(seconds * scale))
    starts = range(0, seconds - 4, EVERY_S)
    sounds = [(str(rng.choice(list(PITCHES))), start_s + 2.5) for start_s in starts]
    with soundfile.SoundFile(folder / "audio.wav", "w", RATE, 1, "PCM_16") as file:
        for (label, _), start_s in zip(sounds, starts, strict=True):
            file.write(scene(label, min(EVERY_S, seconds - start_s), rng))
    yield (folder, sounds), soundfile.info(folder / "audio.wav").duration


@contextmanager
def detecting(run, inputs, at_baseline=False):
    folder = inputs[0]
    tree = folder / "baseline" if at_baseline else small_job.CHECKOUT

    def one_round(_, timer):
        with timer:
            found = earmark(tree, "detect", folder / run, folder / "audio.wav", "--format", "json")
        return json.loads(found)

    yield one_round


def difference(inputs, *outputs):
    """The share of the sounds that either side misses."""

    def has(events, label, at_s):
        return any(e["label"] == label and e["start_s"] <= at_s <= e["end_s"] for e in events)

    return np.mean([not all(has(events, *sound) for events in outputs) for sound in inputs[1]])


def benchmark(name, seconds, rounds):
    return Benchmark(
        name=name,
        peer=f"earmark at {BASELINE}",
        target=3,
        unit="s of audio / s",
        rounds=rounds,
        prepare=partial(prepare, seconds),
        ours=partial(detecting, "new"),
        theirs=partial(detecting, "old", at_baseline=True),
        difference=difference,
        tolerance=0.05,
        differs_in="of the sounds",
        variants={
            f"{name}, ONNX export": partial(detecting, "onnx"),
            f"{name}, the run of {BASELINE}": partial(detecting, "old"),
        },
    )


LONG = benchmark("probe_detect, 30 min", seconds=1800, rounds=3)
SHORT = benchmark("probe_detect, 5 s", seconds=5, rounds=5)
