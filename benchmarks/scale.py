"""Measure how time and peak memory grow with the input, through the commands themselves.

    python benchmarks/scale.py [growth] [long] [longest] [--hours 10] [--out build/scale.json]

growth   `features`, one epoch of `train` and `detect`, on 10 s clips: a tenth of --hours, then all
long     one epoch on sixteen recordings of up to 10 minutes
longest  `detect` on one recording of 3 hours, as a file and in a dataset

The audio is synthetic, and takes 0.4 GB an hour in the temporary folder. Prefect's server is
started once, and its time and memory are not counted.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import commands
import synthetic_audio

CLIP_S, VALIDATION_CLIPS = 10, 20
COMMAND = [sys.executable, "-c", "from earmark.cli import main; main()"]


class Trial:
    """A new workspace with one dataset: these lengths to train on, and a few to validate."""

    def __init__(self, folder, lengths_s, rows):
        self.workspace, self.rows, self.hours = folder / "workspace", rows, sum(lengths_s) / 3600
        self.files = synthetic_audio.write_files(folder / "train", lengths_s)
        others = synthetic_audio.write_files(folder / "val", [3] * VALIDATION_CLIPS, seed=1)
        listed = commands.write_list(
            folder / "list.csv",
            self.files + others,
            lambda number: "train" if number < len(lengths_s) else "val",
        )
        self.run("import", "csv", listed, "--name", "set")

    def measure(self, name, *arguments):
        before, started = self._stage_seconds(), time.monotonic()
        usage = self.run(*arguments)
        row = {
            "name": name,
            "hours": self.hours,
            "wall_s": time.monotonic() - started,
            "stages_s": self._stage_seconds() - before,
            "cpu_s": usage.ru_utime + usage.ru_stime,
            "peak_gb": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9,
        }
        self.rows.append(row)
        print(
            "| {name} | {hours:.3g} | {wall_s:.1f} | {stages_s:.1f} | {cpu_s:.1f} "
            "| {peak_gb:.2f} |".format(**row),
            flush=True,
        )

    def train(self, name):
        self.measure(name, "train", "set", "--name", "run", "--epochs", 1)
        if f"on {len(self.files)} clips" not in (output := self._log.read_text()):
            sys.exit(f"Some clips were left out of the training:\n{output}")

    @property
    def _log(self):
        return self.workspace.with_name("log")

    def run(self, *arguments):
        with self._log.open("w") as log:
            command = [*COMMAND, *map(str, arguments), "-w", self.workspace]
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log)
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(self._log.read_text())
        return usage

    def _stage_seconds(self):
        query = ["sql", "SELECT seconds FROM stages", "--format", "json", "-w", self.workspace]
        return sum(row["seconds"] for row in json.loads(subprocess.check_output(COMMAND + query)))


def growth(folder, hours, rows):
    for times in (1, 10):
        trial = Trial(folder / str(times), [CLIP_S] * times * round(360 * hours / CLIP_S), rows)
        trial.measure("features", "features", "set")
        trial.train("train, one epoch")
        trial.measure("detect", "detect", "run", "set")


def long(folder, hours, rows):
    """Their lengths differ, as a crawl's do, so that the passes have many shapes."""
    Trial(folder, [600 - 7 * n for n in range(16)], rows).train("train, 10-minute recordings")


def longest(folder, hours, rows):
    small = Trial(folder / "small", [CLIP_S] * 20, rows)
    small.run("train", "set", "--name", "run", "--epochs", 1)
    [file] = synthetic_audio.write_files(folder / "long", [3 * 3600], seed=2)
    listed = commands.write_list(folder / "long.csv", [file])
    small.run("import", "csv", listed, "--name", "long")
    small.hours = 3
    small.measure("detect, one file", "detect", "run", file)
    small.measure("features and detect, one clip", "detect", "run", "long")


PARTS = {"growth": growth, "long": long, "longest": longest}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--hours", type=float, default=10)
    parser.add_argument("--out", type=Path, default=Path("build/scale.json"))
    options, rows = parser.parse_args(), []
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part {min(unknown)}. Choose from: {', '.join(PARTS)}")
    print("| command | hours of audio | seconds | in its stages | CPU seconds | peak GB |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as home, commands.prefect_server(Path(home)):
        for part in options.parts or PARTS:
            with tempfile.TemporaryDirectory(prefix="earmark-scale-") as folder:
                PARTS[part](Path(folder), options.hours, rows)
    options.out.parent.mkdir(parents=True, exist_ok=True)
    options.out.write_text(json.dumps(rows, indent=2) + "\n")


if __name__ == "__main__":
    main()
