"""Small real inputs for tests."""

import numpy as np
import soundfile

from earmark.sandbox.design import Design

PITCHES = {"low hum": 220, "whistle": 3000, "chirp": 7000}


def write_tone(path, hz=440, seconds=1.0, rate=44_100, seed=0, **format):
    """A tone over faint noise. Each seed gives another recording."""
    time = np.arange(round(seconds * rate)) / rate
    noise = np.random.default_rng(seed).normal(0, 0.01, len(time))
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, 0.3 * np.sin(2 * np.pi * hz * time) + noise, rate, **format)
    return path


def write_label_folders(root, per_label=5, seconds=1.0, rate=44_100):
    for label, hz in PITCHES.items():
        for take in range(per_label):
            path = root / label / f"{take}.wav"
            write_tone(path, hz * (1 + take / 50), seconds, rate, seed=hz + take)
    return root


def tiny_design(**changes):
    """Two labels, short videos, and nothing odd, dead or wrong unless asked for."""
    plain = {
        "labels": 2,
        "videos_per_label": 8,
        "video_s": (3.5, 4.5),
        "wrong_hits": 0,
        "dead": 0,
        "oddities": 0,
        "listed_per_label": 0,
        "clean_per_label": 0,
    }
    return Design(**plain | changes)


def files_in(folder):
    """Every file's content, to show that a refused command changed nothing."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
