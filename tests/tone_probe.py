"""A probe of two tones on a small untrained encoder, and recordings to teach it with."""

import csv
import io
import shutil
import sys
from functools import cache

import numpy as np
import pytest
import soundfile
from encoders import write_whisper

from earmark.cli import main
from earmark.runs import probe_training
from earmark.workspace import WorkspaceDir
from earmark.workspace.settings_file import write_settings

SR = 16_000
HUM, WHISTLE, FRIDGE, DOORBELL = (200,), (3000,), (3000, 3400), (1200,)
LABELS = {"low hum": HUM, "whistle, shrill": WHISTLE}


def write_scene(path, *sounds, seed=0):
    """Noise, with a chord from 3 to 5 s of every 10 s."""
    samples = np.random.default_rng(seed).normal(0, 0.01, 10 * SR * len(sounds))
    for index, chord in enumerate(sounds):
        for hz in chord:
            tone = 0.3 * np.sin(2 * np.pi * hz * (1 + seed % 7 / 100) * np.arange(2 * SR) / SR)
            samples[(10 * index + 3) * SR :][: 2 * SR] += tone
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, SR)
    return path


@cache
def trained(base_temp):
    """A workspace with the run `tagger`. It is made once, and tests copy it."""
    folder, lines = base_temp / "tone_probe", ["source,labels,split"]
    for label, chord in {**LABELS, "": ()}.items():
        for split in ["train"] * 5 + ["val", "test"]:
            path = write_scene(folder / f"{len(lines)}.wav", chord, seed=len(lines))
            lines.append(f'{path.name},"{label}{"|" * bool(label)}",{split}')
    (folder / "web.csv").write_text("\n".join(lines))
    workspace = WorkspaceDir.at(folder / "workspace")
    train = {"model": "probe", "encoder": str(write_whisper(folder / "whisper")), "epochs": 8}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(probe_training, "_MAX_REMIXES", 32)
        listed = ["import", "csv", str(folder / "web.csv"), "--name", "web"]
        for command in (listed, ["train", "web", "--name", "tagger"]):
            patch.setattr(sys, "argv", ["earmark", "-w", str(workspace.root), *command])
            with pytest.raises(SystemExit, match="0"):
                main()
            write_settings(workspace, {"train": train, "pipeline": {"clean": False}})
    return workspace


def make_home(tmp_path_factory, workspace, tmp_path):
    """Fill the workspace, and write the user's recordings: a whistle, then a fridge like it."""
    shutil.copytree(trained(tmp_path_factory.getbasetemp()).root, workspace.root)
    for number in range(3):
        write_scene(tmp_path / f"home/{number}.wav", WHISTLE, FRIDGE, seed=100 + number)
    return tmp_path / "home"


def heard(earmark, file, run="tagger"):
    """Each event's label, and which ten seconds it is in."""
    events = csv.DictReader(io.StringIO(earmark("detect", run, file, "--format", "csv").out))
    return sorted({(event["label"], int(float(event["start_s"]) // 10)) for event in events})
