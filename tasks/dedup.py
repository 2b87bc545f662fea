"""`dedup`: fingerprint the audio that is new, and find its near-duplicates."""

from collections.abc import Sequence

from earmark.curation.dedup import BYTES_PER_S, add_to_index
from earmark.datasets.overlap import FingerprintSpan
from earmark.orchestration.jobs import Job
from earmark.orchestration.task import Shard, shard_task, sharded_stage
from earmark.progress import ProgressCallback, pluralise, progress
from earmark.runs.selection import shard_by_duration
from earmark.tasks.results import Output, ResampledAudio

# Each shard reads through all the stored keys once, so these are larger than other stages'.
_SHARD_S = 4 * 3600


@sharded_stage
def dedup(job: Job, audio: ResampledAudio, logmels: Output) -> Output:
    for dataset, spans in audio.spans.items():
        with job.stage("fingerprint", dataset):
            job.disk_budget().reserve(
                sum(map(_seconds, spans)) * BYTES_PER_S, f"Fingerprinting {dataset}"
            )
            title = f"Looking for duplicates of {pluralise(len(spans), 'clip[s]')} of {dataset}"
            with progress(title, len(spans)) as advance:
                for part in shard_by_duration(spans, _seconds, _SHARD_S):
                    shard = Shard(f"fingerprint {pluralise(len(part), 'clip[s]')}", [part])
                    fingerprint_clips(job, shard, advance)
    return Output("near-duplicates")


@shard_task
def fingerprint_clips(
    job: Job, spans: Sequence[FingerprintSpan], advance: ProgressCallback
) -> None:
    add_to_index(job.workspace, spans, advance)


def _seconds(span: FingerprintSpan) -> float:
    return span.clip.end_s - span.clip.start_s
