"""Running detection over a dataset: planning it, scoring and committing shards, reading events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from earmark import sql
from earmark.datasets import catalog
from earmark.datasets.overlap import FingerprintSpan, fingerprint_spans, spans_of
from earmark.errors import CacheDeletedError, InputError
from earmark.progress import ProgressCallback
from earmark.runs import catalog as runs
from earmark.runs import selection
from earmark.runs.catalog import TrainedRun
from earmark.runs.detector import Detector, clip_span, merge_into_events, score_floor
from earmark.workspace import WorkspaceDir, clock, database, filesystem
from earmark.workspace.keys import key_of
from earmark.workspace.label_keys import label_key, spellings
from earmark.workspace.schemas import Rows
from earmark.workspace.schemas.datasets import ResolvedClip, Split
from earmark.workspace.schemas.runs import DetectionShard, ScoredClip
from earmark.workspace.versions import Version

_SHARD_CLIPS = 200
_SHARD_S = 3600  # A shard's rows are in memory until it commits.


@dataclass(frozen=True)
class DetectionInputs:
    run: Version
    dataset: Version
    split: Split | None = None  # None is every split.
    threshold: float | None = None  # The lowest that was set by hand, if any was.


@dataclass(frozen=True)
class DetectionPlan:
    """A run, and the clips with usable audio that it should score."""

    run: TrainedRun
    dataset: Version
    detector: Detector
    clips: Sequence[ResolvedClip]

    @property
    def owner(self) -> dict[str, str | int]:
        """Omits the dataset's version, since a clip's scores serve every version that has it."""
        return self.run.version.columns | {"dataset": self.dataset.name}

    @cached_property
    def key(self) -> str:
        return key_of(self.run.scoring_key, self.run.config.thresholds, self.detector.labels)

    def to_fingerprint(self, workspace: WorkspaceDir) -> list[FingerprintSpan]:
        """Precision@K leaves out near-duplicates of the run's own clips, so it needs both sides."""
        part = workspace.store.manifest_parts()[self.run.version.part_id]
        recordings = set(workspace.store.read(part, "run_clips")["recording"].to_pylist())
        own = (c for c in catalog.load_clips(workspace, self.dataset) if c.recording in recordings)
        clips = [*self.clips, *own]
        return spans_of(fingerprint_spans(workspace, self.dataset, clips), clips)

    def unscored(self, workspace: WorkspaceDir) -> list[ResolvedClip]:
        """The clips with no stored scores for their present audio, down to this floor."""
        params = self.owner | {"key": self.key, "floor": self.detector.floor}
        scored = database.rows(workspace, sql.query("already_scored_clips"), **params)
        done = {(s["clip_id"], s["recording"], s["start_s"], s["end_s"]) for s in scored}
        return [c for c in self.clips if (c.clip_id, c.recording, c.start_s, c.end_s) not in done]


def plan_detection(workspace: WorkspaceDir, inputs: DetectionInputs) -> DetectionPlan:
    run, dataset, split = runs.find(workspace, str(inputs.run)), inputs.dataset, inputs.split
    all_clips = catalog.load_clips(workspace, dataset)
    selected = [clip for clip in all_clips if split in (None, clip.split)]
    if not selected:
        raise InputError(f"{dataset} has no {split or 'listed'} clips.")
    ready = [clip for clip in selected if clip.status == "ready"]
    if not ready:
        pending = any(clip.status == "pending" for clip in selected)
        fix = f"Run `earmark fetch {dataset.name}`." if pending else "See `earmark sql unusable`."
        raise InputError(f"{dataset} has no usable {split or 'listed'} clip. {fix}")
    # Use the dataset's spelling of any label that it has, so that joins work.
    spelling = spellings(selection.unique_labels(all_clips))
    labels = [spelling.get(label_key(label), label) for label in run.config.labels]
    detector = Detector(run.folder, run.config, labels, score_floor(inputs.threshold))
    return DetectionPlan(run, dataset, detector, ready)


def total_duration_s(clips: Sequence[ResolvedClip]) -> float:
    return sum(clip.end_s - clip.start_s for clip in clips)


def shards(clips: Sequence[ResolvedClip]) -> list[list[ResolvedClip]]:
    """Independent of the number of workers, so that the batches and the scores are too."""
    return selection.shard_by_duration(
        clips, lambda clip: total_duration_s([clip]), _SHARD_S, _SHARD_CLIPS
    )


def score(
    workspace: WorkspaceDir,
    plan: DetectionPlan,
    clips: Sequence[ResolvedClip],
    staged: Path,
    device: str,
    advance: ProgressCallback,
) -> None:
    """Write the clips' detections to the file `staged`, for `commit`."""
    spec = plan.run.config.spec
    spans = [clip_span(clip, spec) for clip in clips]
    tables = plan.detector.score(selection.features(workspace, clips, spec), spans, device)
    detections = []
    for clip, rows in zip(clips, tables, strict=True):
        detections.append(rows)
        advance(total_duration_s([clip]))
    with filesystem.atomic_write(staged) as tmp, tmp.open("wb") as file:
        pq.write_table(pa.concat_tables(detections), file)


def commit(
    workspace: WorkspaceDir, plan: DetectionPlan, clips: Sequence[ResolvedClip], staged: Path
) -> None:
    """Store the detections that `score` staged, and record its clips as scored."""
    detector = plan.detector
    try:
        with pq.ParquetFile(staged) as file:
            detections = file.read()
    except FileNotFoundError:
        raise CacheDeletedError from None
    staged.unlink(missing_ok=True)
    scored = [ScoredClip(clip.clip_id, clip.recording, clip.start_s, clip.end_s) for clip in clips]
    shard = key_of(plan.key, detector.floor, scored)
    tables: dict[str, Rows] = {
        "scan_shards": [
            DetectionShard(plan.key, tuple(detector.labels), detector.floor, clock.now())
        ],
        "scans": scored,
        "detections": detections,
    }
    part_id = f"detection/{plan.run.version}/{plan.dataset.name}#{shard}"
    workspace.store.commit(part_id, tables, plan.owner | {"shard": shard}, key=shard)


def stored_events(
    workspace: WorkspaceDir, inputs: DetectionInputs, thresholds: Mapping[str, float]
) -> pa.Table:
    """The events in a dataset at each label's threshold, from the committed detections."""
    segments = database.query(
        workspace,
        sql.query("segments_above_threshold"),
        split=inputs.split,
        threshold=inputs.threshold,
        **(inputs.run.columns | inputs.dataset.columns),
    )
    by_key = {label_key(label): threshold for label, threshold in thresholds.items()}
    labels = segments["label"].combine_chunks().dictionary_encode()
    its = pa.array([by_key[label_key(x)] for x in labels.dictionary.to_pylist()], pa.float64())
    segments = segments.drop_columns("threshold")
    return merge_into_events(segments.append_column("threshold", its.take(labels.indices)))
