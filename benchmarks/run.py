"""Time earmark against its peers. This is what `make bench` runs.

    python benchmarks/run.py [NAME ...] [--scale 1] [--rounds N] [--out build/bench.json]

It fails if any two outputs disagree. A missed target is only reported.
"""

import argparse
import json
import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import harness

NAMES = [
    "logmel",
    "features",
    "features_short",
    "walnet_train",
    "piczak_detect",
    "probe_detect",
    "fetch",
]


def has_bfloat16():
    import torch

    from earmark.nn import devices

    return devices.has_bfloat16(torch.device("cpu"))


def table(rows):
    lines = ["| name | earmark | peer | unit | ratio | target | outputs differ by |"]
    lines.append("|---|--:|--:|---|--:|---|---|")
    for row in rows:
        target = row["target"]
        verdict = f"{target:g}×, {'met' if row['ratio'] >= target else 'MISSED'}" if target else ""
        lines.append(
            f"| `{row['name']}` | {row['ours']['rate']:,.1f} | {row['theirs']['rate']:,.1f} "
            f"({row['peer']}) | {row['unit']} | {row['ratio']:.2f}× | {verdict} "
            f"| {row['difference']:.2g} {row['differs_in']} |"
        )
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}")
    parser.add_argument("--scale", type=float, default=1, help="times as much work in a round")
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--out", type=Path, default=Path("build/bench.json"))
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"no benchmark {min(unknown)}. Choose from: {', '.join(NAMES)}")
    if options.scale <= 0 or (options.rounds is not None and options.rounds < 1):
        parser.error("--scale and --rounds should be above 0")

    rows, machine = [], {"cores": os.cpu_count(), "bfloat16": has_bfloat16()}
    for name in options.names or NAMES:
        print(f"Timing {name}", file=sys.stderr, flush=True)
        for benchmark in list(vars(import_module(name)).values()):
            if isinstance(benchmark, harness.Benchmark):
                with tempfile.TemporaryDirectory(prefix="earmark-bench-") as folder:
                    found = harness.run(benchmark, Path(folder), options.scale, options.rounds)
                if benchmark.needs_bfloat16 and not machine["bfloat16"]:
                    found[0]["target"] = None
                rows += [row | machine for row in found]
    print(table(rows))
    options.out.parent.mkdir(parents=True, exist_ok=True)
    options.out.write_text(json.dumps(rows, indent=2) + "\n")


if __name__ == "__main__":
    main()
