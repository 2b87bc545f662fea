"""Time how long earmark takes to answer when there is nothing to do.

    python benchmarks/latency.py [--rounds 5] [-w DIR] [--encoder NAME|DIR] ["COMMAND" ...]

Without a workspace, or with a new folder, it makes a small one: 60 tones, cleaned, and two runs.
That needs the encoder, which is downloaded if need be. For a workspace of your own, give the
commands that are up to date there, such as "train web --name tagger". Each command runs once
untimed, and does any work that it has. The rounds are then interleaved.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import soundfile

from earmark.orchestration.jobs import Job
from earmark.orchestration.launch import Launcher
from earmark.workspace import WorkspaceDir
from earmark.workspace.settings import JobConfig, TrainSettings
from earmark.workspace.settings_file import write_settings

QUICK_S = {"--help": 0.5, 'sql "SELECT count(*) FROM clips"': 1}
IDLE_S = 3
IDLE = [
    "fetch tones",
    "features tones",
    "train tones --name other --seed 1",
    "evaluate tagger tones",
    "detect tagger tones",
    "clean tones --name tones-clean",
    "compare tagger other --on tones",
    "pipeline",
]
PITCHES = {"hum": 220, "whistle": 3000, "chirp": 7000}
RATE = 44_100


def make(workspace, encoder):
    rng = np.random.default_rng(0)
    sounds, times = workspace.root / "sounds", np.arange(RATE) / RATE
    for label, hz in PITCHES.items():
        (sounds / label).mkdir(parents=True)
        for take in range(20):
            tone = 0.3 * np.sin(2 * np.pi * hz * (1 + take / 50) * times)
            soundfile.write(sounds / label / f"{take}.wav", tone + rng.normal(0, 0.01, RATE), RATE)
    train = {"epochs": 1, "encoder": encoder}
    write_settings(workspace, {"train": train, "pipeline": {"dataset": "tones"}})
    seconds(workspace, shlex.join(["import", "folder", str(sounds), "--name", "tones"]))
    other = JobConfig(train=TrainSettings(**train, seed=1))
    with Launcher() as launcher:
        for flow, config, arguments in [
            ("train", other, {"val": "tones", "run": "other"}),
            ("clean", None, {"name": "tones-clean"}),
            ("pipeline", None, None),
            ("detect", None, {"run": "tagger"}),
            ("compare", None, {"runs": ["tagger", "other"], "is_series": False}),
        ]:
            on_tones = {"dataset": "tones", **arguments} if arguments else {}
            launcher.launch(Job.new(workspace, flow, config, **on_tones))


def seconds(workspace, command):
    main = [sys.executable, "-c", "from earmark.cli import main; main()", "-w", workspace.root]
    start = time.perf_counter()
    ran = subprocess.run([*main, *shlex.split(command)], capture_output=True, text=True)
    if ran.returncode:
        sys.exit(f"earmark {command} failed:\n{ran.stderr}")
    return time.perf_counter() - start


def measure(workspace, targets_s, rounds):
    # The pipeline goes last, since its report follows whatever the others commit.
    for command in sorted(targets_s, key=lambda command: command == "pipeline"):
        seconds(workspace, command)
    before = workspace.store.manifest_parts()
    timed = [[seconds(workspace, command) for command in targets_s] for _ in range(rounds)]
    if workspace.store.manifest_parts() != before:
        sys.exit("The workspace changed, so some command still had work to do.")
    width = max(map(len, targets_s))
    print(f"{'command':{width}}  median  fastest  target")
    for (command, target_s), each in zip(targets_s.items(), zip(*timed, strict=True), strict=True):
        verdict = "" if median(each) <= target_s else "  missed"
        print(
            f"{command:{width}} {median(each):5.2f} s {min(each):6.2f} s {target_s:5g} s{verdict}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("commands", nargs="*", default=IDLE)
    parser.add_argument("--workspace", "-w", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--encoder", default="openai/whisper-tiny")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        workspace = WorkspaceDir.at(options.workspace or scratch)
        if not workspace.exists:
            make(workspace, options.encoder)
        measure(workspace, QUICK_S | dict.fromkeys(options.commands, IDLE_S), options.rounds)


if __name__ == "__main__":
    main()
