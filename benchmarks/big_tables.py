"""Time `earmark sql` and `earmark status` on big tables, through the real command.

    python benchmarks/big_tables.py FOLDER [--nights 365] [--rounds 3] [--only NAME ...]

It makes two workspaces of synthetic rows in FOLDER, or reuses them: `segments`, with 3.7 million
detections of 78 labels, and `year`, after a nightly pipeline (see synthetic_year.py). They take
about 4 GB. Each figure is the median of the rounds.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
from synthetic_year import LABELS, Year

from earmark import sql
from earmark.workspace import WorkspaceDir
from earmark.workspace.keys import key_of
from earmark.workspace.schemas.datasets import (
    Clip,
    DecodeInfo,
    FetchAttempt,
    Provenance,
    ReferenceEvent,
)
from earmark.workspace.schemas.runs import DetectionShard, RunInfo, ScoredClip

SOUNDS = [f"sound {n}" for n in range(78)]
VIDEOS, VIDEO_S, SEGMENTS_EACH, SHARD_VIDEOS = 3_120, 300.0, 1_186, 12
PRECISION = "FROM precision_at_k WHERE level = 'segment'"
NIGHT_BY_NIGHT = "SELECT run_version, value FROM metrics WHERE metric = 'map' AND truth = 'label'"


def write_segments(workspace):
    """As the Piczak CNN leaves them: one row for each segment, and a shard for each hour."""
    workspace.create()
    store, rng, now = workspace.store, np.random.default_rng(0), datetime(2026, 1, 1, tzinfo=UTC)
    items = [f"youtube:{key_of(n)[:11]}" for n in range(VIDEOS)]
    clips = [
        Clip(item, item, "youtube", (SOUNDS[n % len(SOUNDS)],), item, "test", url=item)
        for n, item in enumerate(items)
    ]
    owner = {"run": "tagger", "run_version": 1, "dataset": "web", "version": 1}
    provenance = Provenance("crawl", "{}", None, None, None, False, now)
    store.commit("dataset/web@1", {"datasets": [provenance], "clips": clips}, owner)
    arrived = ("youtube", 1, now.date(), now, "ok", None, False, "", "no-such.webm")
    fetches = [
        FetchAttempt(item, *arrived, sha256=key_of(item), duration_s=VIDEO_S) for item in items
    ]
    decoded = [DecodeInfo(f.path, f.sha256, False, VIDEO_S, None, 1) for f in fetches]
    store.append("fetches", {"fetches": fetches, "decodings": decoded})
    run = RunInfo("piczak", 0, "{}", "web", 1, 1, 0, "", None, False, None, None, now)
    store.commit("run/tagger@1", {"runs": [run]}, owner)
    rows = np.arange(SHARD_VIDEOS * SEGMENTS_EACH)
    starts = rows % SEGMENTS_EACH * 0.25
    for first in range(0, VIDEOS, SHARD_VIDEOS):
        shard_items, shard = items[first : first + SHARD_VIDEOS], key_of(first)
        segments = {
            "clip_id": pa.array(shard_items).take(rows // SEGMENTS_EACH),
            "start_s": starts,
            "end_s": starts + 2.3,
            "core_start_s": starts + 1,
            "core_end_s": starts + 1.25,
            "label": pa.array(SOUNDS).take(rng.integers(len(SOUNDS), size=len(rows))),
            "score": rng.random(len(rows), np.float32),
            "threshold": np.full(len(rows), 0.9),
            "is_best": np.full(len(rows), True),
        }
        tables = {
            "scan_shards": [DetectionShard("key", tuple(SOUNDS), 1, now)],
            "scans": [ScoredClip(item, key_of(item), 0, VIDEO_S) for item in shard_items],
            "detections": pa.table(segments),
        }
        store.commit(f"detection/tagger@1/web#{shard}", tables, owner | {"shard": shard}, key=shard)


def write_year(workspace, nights):
    run("init", *LABELS, "-w", workspace.root)
    Year(workspace).write(nights)


def built(folder, write, *arguments):
    """Under another name until it is whole, so that half a workspace is never reused."""
    if not folder.exists():
        print(f"Writing {folder}", flush=True)
        tmp = folder.with_name(f"{folder.name}.unfinished")
        shutil.rmtree(tmp, ignore_errors=True)
        write(WorkspaceDir.at(tmp), *arguments)
        tmp.rename(folder)
    return folder


def run(*arguments):
    """The seconds that a command took, by the clock and of CPU."""
    command = [sys.executable, "-c", "from earmark.cli import main; main()", *map(str, arguments)]
    start = time.monotonic()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"earmark {arguments[0]} failed.")
    return time.monotonic() - start, usage.ru_utime + usage.ru_stime


def commit(folder):
    """The same of one commit, which is then dropped again."""
    store = WorkspaceDir.at(folder).store
    start, start_cpu = time.monotonic(), time.process_time()
    store.commit("benchmark", {"events": [ReferenceEvent("", None, None, None)]})
    taken = time.monotonic() - start, time.process_time() - start_cpu
    store.drop(["benchmark"])
    return taken


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--nights", type=int, default=365)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the figures to measure")
    options = parser.parse_args()
    segments = built(options.folder / "segments", write_segments)
    year = built(options.folder / f"year-{options.nights}", write_year, options.nights)
    figures = {
        "commit": (None, commit, year),
        "precision_at_k": (2, run, "sql", PRECISION, "--format", "csv", "-w", segments),
        "small_query": (1, run, "sql", "FROM runs WHERE latest", "-w", year),
        "map_by_night": (None, run, "sql", NIGHT_BY_NIGHT, "-w", year),
        "all_metrics": (None, run, "sql", "FROM metrics", "--format", "csv", "-w", year),
        "status": (2, run, "status", "-w", year),
        **{name: (2, run, "sql", name, "-w", year) for name in sql.folder("reports")},
    }
    print(f"manifest.json of the year: {(year / 'manifest.json').stat().st_size / 1e6:.2f} MB")
    print(f"{'':22}{'wall s':>8}{'CPU s':>8}{'target':>8}")
    for name in options.only or figures:
        target, measure, *arguments = figures[name]
        rounds = [measure(*arguments) for _ in range(options.rounds)]
        wall, cpu = map(statistics.median, zip(*rounds, strict=True))
        missed = "  missed" if target and wall >= target else ""
        print(f"{name:22}{wall:8.2f}{cpu:8.2f}{target or '':>8}{missed}", flush=True)


if __name__ == "__main__":
    main()
