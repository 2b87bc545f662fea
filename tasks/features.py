"""Resample, and cache the log-mels or embeddings that clips touch."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

from earmark.audio import features, local_files, resample
from earmark.audio.decode import UnreadableAudio
from earmark.audio.feature_cache import Frames, write_shard
from earmark.audio.features import Wanted
from earmark.audio.specs import Embeddings, Spec
from earmark.datasets.catalog import SettledClip
from earmark.progress import Advance, progress
from earmark.sources import ledger
from earmark.tasks.resources import device, results, shards, workers
from earmark.tasks.retrying import retrying
from earmark.workspace import Workspace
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
            with progress(f"Resampling {len(raw)} recordings of {dataset}", _seconds(raw)) as step:
                lost = results(
                    resample_shard.submit(job, s, step) for s in shards(raw, workers(job))
                )
        unreadable = {sha256 for shard in lost for sha256 in shard}
        wanted = [want for want in wanted if want.excerpt.recording.sha256 not in unreadable]
    if wanted:
        with job.stage("features", dataset):
            job.room().take(
                _blocks(wanted) * spec.block_bytes, f"Caching the {spec.noun} of {dataset}"
            )
            title = f"Computing {spec.noun} of {len(wanted)} recordings of {dataset}"
            with progress(title, _blocks(wanted)) as step:
                if isinstance(spec, Embeddings):
                    for shard in shards(wanted):  # In turn: one encoder already fills the machine.
                        features_shard(job.workspace, shard, spec, step, device(job))
                else:
                    results(
                        features_shard.submit(job.workspace, shard, spec, step)
                        for shard in shards(wanted, workers(job))
                    )
    return not unreadable


@retrying
def resample_shard(job: Job, shard: Sequence[Wanted], advance: Advance) -> list[str]:
    """Returns the recordings that no longer decode. Each becomes a row with its reason."""
    lost = []
    for want in shard:
        try:
            if resample.needs_resampling(want.excerpt, job.workspace.cache):
                resample.resample(want.excerpt, job.workspace.cache)
        except UnreadableAudio as fault:
            _record_loss(job, want, str(fault))
            lost.append(want.excerpt.recording.sha256)
        advance(_seconds([want]))
    return lost


@retrying
def features_shard(
    workspace: Workspace, shard: Sequence[Wanted], spec: Spec, advance: Advance, on: str = "cpu"
) -> None:
    def blocks() -> Iterator[tuple[str, int, Frames]]:
        for want in shard:
            if resample.needs_resampling(want.excerpt, workspace.cache):  # Deleted meanwhile.
                resample.resample(want.excerpt, workspace.cache)
            yield from features.compute(want, spec, workspace.cache, on)
            advance(len(want.blocks))

    write_shard(workspace.cache, spec, blocks())


def _record_loss(job: Job, want: Wanted, fault: str) -> None:
    workspace, file = job.workspace, want.excerpt.recording.path
    path, reason = workspace.stored_path(file), fault if file.exists() else "is missing"
    log.warning("%s %s, so its clips are left out.", file, reason)
    if not ledger.record_loss(workspace, path, job.night, reason):
        check = replace(local_files.check(workspace, path), reason=reason, sha256=None)
        workspace.store.append("file_checks", {"file_checks": [check]})


def _seconds(wanted: Sequence[Wanted]) -> int:
    return sum(want.excerpt.end_s - want.excerpt.start_s for want in wanted)


def _blocks(wanted: Sequence[Wanted]) -> int:
    return sum(len(want.blocks) for want in wanted)
