"""Time a small job, `earmark features` on six short WAV files, here and at an earlier commit.

    python benchmarks/small_job.py [COMMIT] [--rounds 5]

Each time is the whole process by wall clock, in a new workspace with no Prefect server up. The two
versions alternate, after one untimed round. Both run on this environment's packages, with their
bytecode compiled beforehand.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import commands
import synthetic_audio

CHECKOUT = Path(__file__).resolve().parents[1]
FILES, FILE_S = 6, 2
SOURCE_FOLDERS = ("earmark", "flows", "tasks", "nn")


def run(command, **options):
    """The command's standard output, as bytes. A failure ends the benchmark."""
    result = subprocess.run(list(map(str, command)), capture_output=True, **options)
    if result.returncode:
        sys.exit(f"{command[0]} failed:\n{result.stderr.decode()}")
    return result.stdout


def extract(commit, folder):
    folder.mkdir()
    run(["tar", "-x", "-C", folder], input=run(["git", "-C", CHECKOUT, "archive", commit]))
    return folder


def python(tree, *arguments):
    """Run Python with the earmark in `tree`. `-P` keeps the working directory off its path."""
    env = {k: v for k, v in os.environ.items() if not k.startswith(("PREFECT_", "EARMARK_"))}
    return run([sys.executable, "-P", *arguments], env=env | {"PYTHONPATH": str(tree)})


def prepare(tree):
    """Compile the tree's bytecode, and check that an installed earmark does not shadow it."""
    python(tree, "-m", "compileall", "-q", *(tree / name for name in SOURCE_FOLDERS))
    imported = python(tree, "-c", "import earmark; print(earmark.__file__)").decode().strip()
    if not Path(imported).resolve().is_relative_to(tree.resolve()):
        sys.exit(f"earmark is imported from {imported}, and not from {tree}.")


def time_features(tree, clip_list):
    """Seconds for `features`. Importing the clips beforehand is not timed."""
    with tempfile.TemporaryDirectory() as folder:
        earmark = ["-c", "from earmark.cli import main; main()", "-w", Path(folder, "workspace")]
        python(tree, *earmark, "import", "csv", clip_list, "--name", "small")
        start = time.perf_counter()
        python(tree, *earmark, "features", "small")
        return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("commit", nargs="?", default="7f4e960", help="to compare with")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds should be above 0")

    with tempfile.TemporaryDirectory(prefix="earmark-small-job-") as scratch:
        folder = Path(scratch)
        baseline = extract(options.commit, folder / "baseline")
        trees = {"this checkout": CHECKOUT, options.commit: baseline}
        files = synthetic_audio.write_files(folder / "audio", [FILE_S] * FILES)
        clip_list = commands.write_list(folder / "list.csv", files)
        for tree in trees.values():
            prepare(tree)
            time_features(tree, clip_list)  # Warms the operating system's file cache.
        seconds = {name: [] for name in trees}
        for number in range(options.rounds):
            for name in reversed(trees) if number % 2 else trees:
                seconds[name].append(time_features(trees[name], clip_list))

    for name, times in seconds.items():
        print(f"{name}: median {median(times):.2f} s ({min(times):.2f} to {max(times):.2f})")
    ours, theirs = map(median, seconds.values())
    print(f"{options.commit} takes {theirs / ours:.2f}× as long as this checkout.")


if __name__ == "__main__":
    main()
