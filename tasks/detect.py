"""Score every segment of a dataset's clips, apart from those that this run has scored already."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

from earmark.datasets.catalog import SettledClip
from earmark.progress import Advance, counted, progress
from earmark.runs import catalog as runs
from earmark.runs import detection
from earmark.runs.detection import Survey
from earmark.runs.events import Choice
from earmark.runs.segments import floor_for
from earmark.tasks.copies import fingerprint_dataset
from earmark.tasks.features import cache_features
from earmark.tasks.pools import Shard, pool_for
from earmark.tasks.resources import device
from earmark.tasks.retrying import retrying
from earmark.workspace.jobs import Job

_BYTES_PER_S = 200  # Of audio, at about ten kept scores a segment.


def detect(job: Job, choice: Choice) -> None:
    workspace, dataset = job.workspace, choice.dataset
    run = runs.find(workspace, str(choice.run))
    fingerprint_dataset(job, dataset)  # Precision@K leaves out copies of the run's own clips.
    asked = detection.survey(workspace, run, dataset, choice.split, floor_for(choice.threshold))
    clips = asked.unscored(workspace)
    if not clips:
        return
    if not cache_features(job, dataset.name, clips, run.card.spec):
        detect(job, choice)
        return
    with job.stage("detect", dataset.name):
        job.room().take(detection.seconds(clips) * _BYTES_PER_S, "Storing detections")
        size = counted(len(clips), "clip[s]")
        title = f"Scoring the segments of {size} of {dataset} with {run.version}"
        shards = detection.shards(clips)
        staged = [workspace.cache / "detections" / f"{uuid4().hex}.parquet" for _ in shards]
        bare = replace(asked, clips=())  # Or every shard would carry the whole dataset's.
        calls = [Shard((bare, *each)) for each in zip(shards, staged, strict=True)]
        with (
            pool_for(job, runs_a_model=True) as pool,
            progress(title, detection.seconds(clips)) as advance,
        ):
            for index, _ in pool.run(detect_shard, calls, advance):
                detection.commit(workspace, asked, shards[index], staged[index])


@retrying
def detect_shard(
    job: Job, asked: Survey, clips: Sequence[SettledClip], staged: Path, advance: Advance
) -> None:
    detection.score(job.workspace, asked, clips, staged, device(job), advance)
