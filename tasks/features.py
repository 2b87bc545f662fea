"""Resample, and cache the log-mels or embeddings that clips touch."""

import logging
from collections.abc import Iterator, Sequence

from earmark.audio import features, local_files, resample
from earmark.audio.decode import UnreadableAudio
from earmark.audio.feature_cache import Frames, write_shard
from earmark.audio.features import Wanted
from earmark.audio.specs import Embeddings, Spec
from earmark.datasets.catalog import SettledClip
from earmark.progress import Advance, counted, progress
from earmark.sources import ledger
from earmark.tasks.pools import Shard, pool_for
from earmark.tasks.resources import device, shards
from earmark.tasks.retrying import retrying
from earmark.workspace.jobs import Job

log = logging.getLogger(__name__)


def cache_features(job: Job, dataset: str, clips: Sequence[SettledClip], spec: Spec) -> bool:
    """False when a recording turned out to be lost, so that the clips must be settled again."""
    cache = job.workspace.cache
    wanted = features.wanted(job.workspace, clips, spec)
    raw = [want for want in wanted if resample.needs_resampling(want.excerpt, cache)]
    unreadable: set[str] = set()
    if raw:
        with job.stage("resample", dataset):
            needed = _seconds(raw) * resample.FLAC_BYTES_PER_S + _blocks(wanted) * spec.block_bytes
            job.room().take(needed, f"Computing the features of {dataset}")
            unreadable = _resample(job, dataset, raw)
        wanted = [want for want in wanted if want.excerpt.recording.sha256 not in unreadable]
    if wanted:
        with job.stage("features", dataset):
            job.room().take(
                _blocks(wanted) * spec.block_bytes, f"Caching the {spec.noun} of {dataset}"
            )
            title = f"Computing {spec.noun} of {counted(len(wanted), 'recording[s]')} of {dataset}"
            with (
                pool_for(job, runs_a_model=isinstance(spec, Embeddings)) as pool,
                progress(title, _blocks(wanted)) as step,
            ):
                calls = [_call(job, shard, spec) for shard in shards(wanted, pool.slots)]
                list(pool.run(features_shard, calls, step))
    return not unreadable


def _resample(job: Job, dataset: str, raw: Sequence[Wanted]) -> set[str]:
    """Returns the recordings that no longer decode. Each becomes a row with its reason."""
    lost, title = set(), f"Resampling {counted(len(raw), 'recording[s]')} of {dataset}"
    with pool_for(job) as pool, progress(title, _seconds(raw)) as step:
        calls = [_call(job, shard) for shard in shards(raw, pool.slots)]
        for _, faults in pool.run(resample_shard, calls, step):
            for want, fault in faults:
                _record_loss(job, want, fault)
                lost.add(want.excerpt.recording.sha256)
    return lost


def _call(job: Job, shard: Sequence[Wanted], *more: object) -> Shard:
    """A file that a worker merely cannot see must not be taken for a lost one."""
    files = (want.excerpt.recording.path for want in shard)
    outside = [f for f in files if not f.is_relative_to(job.workspace.root) and f.exists()]
    return Shard((shard, *more), outside)


@retrying
def resample_shard(job: Job, shard: Sequence[Wanted], advance: Advance) -> list[tuple[Wanted, str]]:
    """Returns those that no longer decode, each with its fault."""
    faults = []
    for want in shard:
        try:
            if resample.needs_resampling(want.excerpt, job.workspace.cache):
                resample.resample(want.excerpt, job.workspace.cache)
        except UnreadableAudio as fault:
            faults.append((want, str(fault)))
        advance(_seconds([want]))
    return faults


@retrying
def features_shard(job: Job, shard: Sequence[Wanted], spec: Spec, advance: Advance) -> None:
    cache, on = job.workspace.cache, device(job) if isinstance(spec, Embeddings) else "cpu"

    def blocks() -> Iterator[tuple[str, int, Frames]]:
        for want in shard:
            if resample.needs_resampling(want.excerpt, cache):  # Deleted meanwhile.
                resample.resample(want.excerpt, cache)
            yield from features.compute(want, spec, cache, on)
            advance(len(want.blocks))

    write_shard(cache, spec, blocks())


def _record_loss(job: Job, want: Wanted, fault: str) -> None:
    workspace, file = job.workspace, want.excerpt.recording.path
    path, reason = workspace.stored_path(file), fault if file.exists() else "is missing"
    log.warning("%s %s, so its clips are left out.", file, reason)
    if not ledger.record_loss(workspace, path, job.night, reason):
        local_files.record_unusable(workspace, path, reason)


def _seconds(wanted: Sequence[Wanted]) -> int:
    return sum(want.excerpt.end_s - want.excerpt.start_s for want in wanted)


def _blocks(wanted: Sequence[Wanted]) -> int:
    return sum(len(want.blocks) for want in wanted)
