"""`detect`: score every segment of the clips that this run has not scored yet."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

from earmark.orchestration.executors import device, executor_for
from earmark.orchestration.jobs import Job
from earmark.orchestration.task import Shard, shard_task, sharded_stage
from earmark.progress import ProgressCallback, pluralise, progress
from earmark.runs import detection
from earmark.runs.detection import DetectionInputs, DetectionPlan
from earmark.tasks.audio_plan import require_features, require_fingerprints
from earmark.tasks.results import Output
from earmark.workspace.schemas.datasets import ResolvedClip

_BYTES_PER_S = 200  # Of audio, at about ten kept scores a segment.


@sharded_stage
def detect(job: Job, inputs: DetectionInputs, *prepared: Output) -> Output:
    workspace, dataset = job.workspace, inputs.dataset
    plan = detection.plan_detection(workspace, inputs)
    require_fingerprints(job, plan.to_fingerprint(workspace))
    if clips := plan.unscored(workspace):
        require_features(job, clips, plan.run.config.spec)
        with job.stage("detect", dataset.name):
            _score(job, plan, clips)
    return Output("detections")


def _score(job: Job, plan: DetectionPlan, clips: Sequence[ResolvedClip]) -> None:
    workspace, seconds = job.workspace, detection.total_duration_s(clips)
    job.disk_budget().reserve(seconds * _BYTES_PER_S, "Storing detections")
    parts = detection.shards(clips)
    staged = [workspace.cache / "detections" / f"{uuid4().hex}.parquet" for _ in parts]
    without_clips = replace(plan, clips=())  # Or every shard would carry the whole dataset's.
    shards = [
        Shard(f"score {pluralise(len(part), 'clip[s]')}", [without_clips, part, file])
        for part, file in zip(parts, staged, strict=True)
    ]
    size = pluralise(len(clips), "clip[s]")
    title = f"Scoring the segments of {size} of {plan.dataset} with {plan.run.version}"
    with executor_for(job, runs_a_model=True) as executor, progress(title, seconds) as advance:
        for index, _ in executor.run(score_clips, shards, advance):
            detection.commit(workspace, plan, parts[index], staged[index])


@shard_task
def score_clips(
    job: Job,
    plan: DetectionPlan,
    clips: Sequence[ResolvedClip],
    staged: Path,
    advance: ProgressCallback,
) -> None:
    detection.score(job.workspace, plan, clips, staged, device(job), advance)
