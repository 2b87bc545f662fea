"""Time `earmark import audioset` on a list as long as AudioSet's unbalanced one.

    python benchmarks/big_import.py [--rows 2000000] [--as unbalanced|balanced] [--again]

The list is synthetic, in Google's format: 527 classes of very unequal size, and about two labels
to a clip. Every row becomes a clip. As the unbalanced list, it gives validation 30 clips a class.
Under the balanced list's name, it is split 90/10, which is more work.
"""

import argparse
import os
import random
import string
import subprocess
import sys
import tempfile
import time
from itertools import accumulate
from pathlib import Path

CLASSES = 527
TEST_ROWS = 20_371
ID_LETTERS = string.ascii_letters + string.digits + "-_"
LABEL_COUNTS = {1: 43, 2: 32, 3: 15, 4: 6, 5: 3, 6: 1}  # In percent of clips.


def write_classes(path):
    # One name in seven has a comma, as in AudioSet.
    names = [f"Sound {n}, or noise {n}" if n % 7 == 0 else f"Sound {n}" for n in range(CLASSES)]
    rows = [f'{n},/m/0{n:04x},"{name}"\n' for n, name in enumerate(names)]
    path.write_text("".join(["index,mid,display_name\n", *rows]))


def write_segments(path, rows, rng):
    mids = [f"/m/0{n:04x}" for n in range(CLASSES)]
    zipf = list(accumulate(1 / (1 + n) ** 1.1 for n in range(CLASSES)))
    with path.open("w") as file:
        file.write(f"# Segments csv\n# num_ytids={rows}, num_segs={rows}\n")
        file.write("# YTID, start_seconds, end_seconds, positive_labels\n")
        for count in rng.choices(list(LABEL_COUNTS), LABEL_COUNTS.values(), k=rows):
            video, start = "".join(rng.choices(ID_LETTERS, k=11)), 10 * rng.randrange(60)
            labels = ",".join(sorted(set(rng.choices(mids, cum_weights=zipf, k=count))))
            file.write(f'{video}, {start}.000, {start + 10}.000, "{labels}"\n')


def measure(*arguments):
    command = [sys.executable, "-c", "from earmark.cli import main; main()", *map(str, arguments)]
    start = time.monotonic()
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        sys.exit("The import failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(
        f"wall {time.monotonic() - start:.1f} s, CPU {usage.ru_utime + usage.ru_stime:.1f} s, "
        f"peak memory {peak / 1e9:.2f} GB",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--as", dest="name", choices=["unbalanced", "balanced"], default="balanced")
    parser.add_argument("--again", action="store_true", help="also time an unchanged import")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root, rng = Path(folder), random.Random(0)
        write_classes(root / "class_labels_indices.csv")
        write_segments(root / "eval_segments.csv", TEST_ROWS, rng)
        write_segments(root / f"{options.name}_train_segments.csv", options.rows, rng)
        for _ in range(1 + options.again):
            measure("import", "audioset", root, "--name", "big", "-w", root / "workspace")


if __name__ == "__main__":
    main()
