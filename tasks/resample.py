"""`resample`: decode the planned audio to mono at 44.1 kHz, and cache it."""

import logging
from collections import defaultdict
from collections.abc import Sequence

from earmark.audio import features
from earmark.audio import resample as resampling
from earmark.audio.decode import UnreadableAudioError
from earmark.audio.resample import Excerpt
from earmark.datasets import local_files
from earmark.datasets.overlap import FingerprintSpan
from earmark.orchestration.executors import executor_for, files_outside, split_evenly
from earmark.orchestration.jobs import Job
from earmark.orchestration.task import Shard, shard_task, sharded_stage
from earmark.progress import ProgressCallback, pluralise, progress
from earmark.sources import ledger
from earmark.tasks.audio_plan import AudioPlan
from earmark.tasks.results import BlocksToCompute, Output, ResampledAudio
from earmark.workspace.versions import Version

log = logging.getLogger(__name__)


@sharded_stage
def resample(job: Job, ready: Sequence[Version | Output], plan: AudioPlan) -> ResampledAudio:
    """`ready` is what `fetch` or `check` returned. A recording that no longer decodes is recorded
    as unusable here, so the later stages leave its clips out.
    """
    blocks = _missing_blocks(job, plan)
    excerpts: dict[str, dict[Excerpt, None]] = defaultdict(dict)
    for (dataset, _), missing in blocks.items():
        excerpts[dataset] |= dict.fromkeys(each.excerpt for each in missing)
    lost: set[str] = set()
    for dataset, wanted in excerpts.items():
        cache = job.workspace.cache
        if raw := [
            excerpt
            for excerpt in wanted
            if excerpt.recording.sha256 not in lost and resampling.needs_resampling(excerpt, cache)
        ]:
            with job.stage("resample", dataset):
                needed = _seconds(raw) * resampling.BYTES_PER_S + _feature_bytes(blocks)
                job.disk_budget().reserve(needed, f"Computing the features of {dataset}")
                lost |= _resample_all(job, dataset, raw)

    spans: dict[str, list[FingerprintSpan]] = defaultdict(list)
    for dataset, span in plan.spans.values():
        if span.clip.recording not in lost:
            spans[dataset].append(span)
    for missing in blocks.values():
        missing[:] = [each for each in missing if each.excerpt.recording.sha256 not in lost]
    return ResampledAudio(blocks, spans)


def _missing_blocks(job: Job, plan: AudioPlan) -> BlocksToCompute:
    """A recording that several datasets share is counted once, under the first."""
    blocks: BlocksToCompute = defaultdict(list)
    for spec, windows in plan.clips.items():
        dataset_of = {clip.recording: dataset for dataset, clip in reversed(windows.values())}
        clips = (clip for _, clip in windows.values())
        for missing in features.missing_blocks(job.workspace, clips, spec):
            blocks[dataset_of[missing.excerpt.recording.sha256], spec].append(missing)
    return blocks


def _resample_all(job: Job, dataset: str, excerpts: Sequence[Excerpt]) -> set[str]:
    """Returns the hashes of the recordings that no longer decode."""
    lost = set()
    count = len({excerpt.recording.sha256 for excerpt in excerpts})
    title = f"Resampling {pluralise(count, 'recording[s]')} of {dataset}"
    with executor_for(job) as executor, progress(title, _seconds(excerpts)) as advance:
        shards = [
            Shard(
                f"decode {pluralise(len(part), 'recording[s]')}",
                [part],
                files_outside(job, (excerpt.recording.path for excerpt in part)),
            )
            for part in split_evenly(excerpts, executor.slots)
        ]
        for _, faults in executor.run(decode_recordings, shards, advance):
            for excerpt, fault in faults:
                if excerpt.recording.sha256 not in lost:
                    _record_loss(job, excerpt, fault)
                    lost.add(excerpt.recording.sha256)
    return lost


@shard_task
def decode_recordings(
    job: Job, excerpts: Sequence[Excerpt], advance: ProgressCallback
) -> list[tuple[Excerpt, str]]:
    """Returns those that no longer decode, each with its fault."""
    faults = []
    for excerpt in excerpts:
        try:
            if resampling.needs_resampling(excerpt, job.workspace.cache):
                resampling.resample(excerpt, job.workspace.cache)
        except UnreadableAudioError as fault:
            faults.append((excerpt, str(fault)))
        advance(_seconds([excerpt]))
    return faults


def _record_loss(job: Job, excerpt: Excerpt, fault: str) -> None:
    workspace, file = job.workspace, excerpt.recording.path
    path, reason = workspace.stored_path(file), fault if file.exists() else "is missing"
    log.warning("%s %s, so its clips are left out.", file, reason)
    if not ledger.record_loss(workspace, path, job.night, reason):
        local_files.record_unusable(workspace, path, reason)


def _seconds(excerpts: Sequence[Excerpt]) -> int:
    return sum(excerpt.end_s - excerpt.start_s for excerpt in excerpts)


def _feature_bytes(blocks: BlocksToCompute) -> int:
    return sum(
        len(each.blocks) * spec.block_bytes for (_, spec), its in blocks.items() for each in its
    )
