"""Scoring every segment of a dataset: which clips are left, and committing a shard of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from earmark import sql
from earmark.datasets import catalog
from earmark.datasets.catalog import SettledClip
from earmark.datasets.labels import label_key, spellings
from earmark.errors import CacheDeletedError, InputError
from earmark.progress import Advance
from earmark.runs import selection
from earmark.runs.catalog import Run
from earmark.runs.segments import Detector, span_of
from earmark.runs.sharding import by_seconds
from earmark.workspace import Workspace, clock, database, durable
from earmark.workspace.keys import key_of
from earmark.workspace.rows.datasets import Split
from earmark.workspace.rows.detections import Scan, ScanShard
from earmark.workspace.tables import Rows
from earmark.workspace.versions import Version

_SHARD_CLIPS = 200
_SHARD_S = 3600  # A shard's rows are in memory until it commits.


@dataclass(frozen=True)
class Survey:
    """A run, and the ready clips that it was asked to listen to."""

    run: Run
    dataset: Version
    detector: Detector
    clips: Sequence[SettledClip]

    @property
    def owner(self) -> dict[str, str | int]:
        """Without the dataset's version: a clip's scores serve every version that has the clip."""
        return self.run.version.columns | {"dataset": self.dataset.name}

    @cached_property
    def key(self) -> str:
        return key_of(self.run.scoring_key, self.run.card.thresholds, self.detector.labels)

    def unscored(self, workspace: Workspace) -> list[SettledClip]:
        asked = self.owner | {"key": self.key, "floor": self.detector.floor}
        scans = database.rows(workspace, sql.lookup("scanned_clips"), **asked)
        done = {(s["clip_id"], s["recording"], s["start_s"], s["end_s"]) for s in scans}
        return [c for c in self.clips if (c.clip_id, c.recording, c.start_s, c.end_s) not in done]


def survey(
    workspace: Workspace, run: Run, dataset: Version, split: Split | None, floor: float
) -> Survey:
    every = catalog.settled_clips(workspace, dataset)
    listed = [clip for clip in every if split in (None, clip.split)]
    if not listed:
        raise InputError(f"{dataset} has no {split or 'listed'} clips.")
    ready = [clip for clip in listed if clip.status == "ready"]
    if not ready:
        pending = any(clip.status == "pending" for clip in listed)
        fix = f"Run `earmark fetch {dataset.name}`." if pending else "See `earmark sql unusable`."
        raise InputError(f"{dataset} has no usable {split or 'listed'} clip. {fix}")
    # Spelled as the dataset spells them, so that joins work. It need not have any of them.
    theirs = spellings(selection.labels_on(every))
    labels = [theirs.get(label_key(label), label) for label in run.card.labels]
    detector = Detector(run.folder, run.card, labels, floor)
    return Survey(run, dataset, detector, ready)


def seconds(clips: Sequence[SettledClip]) -> float:
    return sum(clip.end_s - clip.start_s for clip in clips)


def shards(clips: Sequence[SettledClip]) -> list[list[SettledClip]]:
    """The same however many machines there are, so that the batches and the scores are too."""
    return by_seconds(clips, lambda clip: seconds([clip]), _SHARD_S, _SHARD_CLIPS)


def score(
    workspace: Workspace,
    asked: Survey,
    clips: Sequence[SettledClip],
    staged: Path,
    device: str,
    advance: Advance,
) -> None:
    """Write the clips' detections to the file `staged`, for `commit`."""
    spec = asked.run.card.spec
    spans = [span_of(clip, spec) for clip in clips]
    scored = asked.detector.score(selection.features(workspace, clips, spec), spans, device)
    found = []
    for clip, rows in zip(clips, scored, strict=True):
        found.append(rows)
        advance(seconds([clip]))
    with durable.replacing(staged) as draft, draft.open("wb") as file:
        pq.write_table(pa.concat_tables(found), file)


def commit(workspace: Workspace, asked: Survey, clips: Sequence[SettledClip], staged: Path) -> None:
    detector = asked.detector
    try:
        with pq.ParquetFile(staged) as file:
            found = file.read()
    except FileNotFoundError:
        raise CacheDeletedError from None
    staged.unlink(missing_ok=True)
    scans = [Scan(clip.clip_id, clip.recording, clip.start_s, clip.end_s) for clip in clips]
    shard = key_of(asked.key, detector.floor, scans)
    tables: dict[str, Rows] = {
        "scan_shards": [ScanShard(asked.key, tuple(detector.labels), detector.floor, clock.now())],
        "scans": scans,
        "detections": found,
    }
    part_id = f"detection/{asked.run.version}/{asked.dataset.name}#{shard}"
    workspace.store.commit(part_id, tables, asked.owner | {"shard": shard}, key=shard)
