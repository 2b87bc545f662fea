"""The tables that `detect` leaves after scoring a crawl of 78 labels, with no audio."""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from earmark.workspace import WorkspaceDir
from earmark.workspace.keys import key_of
from earmark.workspace.schemas.datasets import (
    Clip,
    DecodeInfo,
    FetchAttempt,
    Provenance,
)
from earmark.workspace.schemas.runs import DetectionShard, RunInfo, ScoredClip

SOUNDS = [f"sound {n}" for n in range(78)]
VIDEO_S, SEGMENTS_EACH, SHARD_VIDEOS = 300.0, 1_186, 12


def write(folder, videos):
    """As the Piczak CNN leaves them: one row for each segment, and a shard for each hour."""
    workspace = WorkspaceDir.at(folder / "workspace")
    workspace.create()
    store, rng, now = workspace.store, np.random.default_rng(0), datetime(2026, 1, 1, tzinfo=UTC)
    items = [f"youtube:{key_of(n)[:11]}" for n in range(videos)]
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
    for first in range(0, videos, SHARD_VIDEOS):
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
