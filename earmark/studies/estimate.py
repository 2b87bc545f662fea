"""Estimating a study's training data, downloads and disk space, without touching any audio."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import pyarrow as pa

from earmark.audio import resample
from earmark.audio.pretrained import NotDownloadedError, Pretrained
from earmark.audio.specs import EmbeddingSpec, FeatureSpec, spec_for
from earmark.datasets import catalog
from earmark.datasets.overlap import AudioIdSet
from earmark.nn.embedding_method import WHISPER
from earmark.nn.registry import model_spec
from earmark.sources.fetcher import estimated_bytes
from earmark.sources.rate_limiter import RateLimiter
from earmark.studies.design import Study
from earmark.studies.query_truth import QueryTruthStudy
from earmark.workspace import WorkspaceDir
from earmark.workspace.crawl_settings import FetchSettings
from earmark.workspace.schemas.datasets import ResolvedClip
from earmark.workspace.settings import TrainSettings
from earmark.workspace.versions import Version

_MEAN_VIDEO_S = 111  # The mean in the paper's crawl.


@dataclass(frozen=True)
class CostEstimate:
    runs: list[dict[str, object]]
    downloads: int
    download_bytes: float
    download_hours: float
    cache_bytes: float  # An upper bound: what is already cached is not subtracted.
    run_bytes: float


def estimate_study(workspace: WorkspaceDir, study: Study, settings: FetchSettings) -> CostEstimate:
    clips = {dataset: _usable_or_pending(workspace, dataset) for dataset in study.inputs}
    training = {d: [clip for clip in clips[d] if clip.split == "train"] for d in study.inputs}
    held_out = [clip for clip in clips[study.dataset] if clip.split != "train"]
    widest_s = max(condition.pad_s or 0 for condition in study.conditions)
    is_official = catalog.provenance(workspace, study.dataset).folds is not None
    forbidden = AudioIdSet(_held_out(workspace, study.dataset))

    @cache  # Most runs differ only in their seed or their label noise.
    def size(dataset: Version, pad_s: float) -> dict[str, object]:
        keeps_all = is_official and dataset == study.dataset
        used = [clip for clip in training[dataset] if keeps_all or clip not in forbidden]
        hours = sum(_padded_duration_s(clip, pad_s) for clip in used) / 3600
        return {"clips": len(used), "hours": hours}

    runs: list[dict[str, object]] = [
        {"run": study.name_of(condition, seed), "condition": condition.name}
        | size(condition.dataset, condition.pad_s or 0)
        for condition, seed in study.trials()
    ]

    needed = [(clip, widest_s) for each in training.values() for clip in each]
    needed += [(clip, 0) for clip in held_out]
    return _estimate_costs(workspace, runs, study.inputs, needed, study.settings, settings)


def estimate_query_truth(
    workspace: WorkspaceDir, study: QueryTruthStudy, settings: FetchSettings
) -> CostEstimate:
    inputs = [*(run.dataset for run in study.runs), study.crawl]
    clips = {dataset: _usable_or_pending(workspace, dataset) for dataset in inputs}
    runs: list[dict[str, object]] = []
    for run in study.runs:
        used = [clip for clip in clips[run.dataset] if clip.split == "train"]
        hours = sum(_padded_duration_s(clip, 0) for clip in used) / 3600
        runs.append({"run": run.name, "clips": len(used), "hours": hours})
    needed = [(clip, 0.0) for each in clips.values() for clip in each]
    return _estimate_costs(workspace, runs, inputs, needed, study.runs[0].settings, settings)


def _estimate_costs(
    workspace: WorkspaceDir,
    runs: list[dict[str, object]],
    inputs: Sequence[Version],
    needed: Sequence[tuple[ResolvedClip, float]],
    train: TrainSettings,
    settings: FetchSettings,
) -> CostEstimate:
    """`needed` pairs each clip with its largest padding, in seconds."""
    listed = pa.concat_tables(catalog.stored_table(workspace, dataset) for dataset in inputs)
    cut = set(listed["clip_id"].filter(listed["is_cut"].fill_null(True)).to_pylist())
    timed = listed.select(["item_id", "duration_s"]).drop_null()
    durations_s = dict(zip(*timed.to_pydict().values(), strict=True))
    missing = {
        clip.item_id: clip
        for clip, pad_s in needed
        if clip.url
        and clip.recording_path in (None, clip.local_path)
        and (not clip.local_path or (pad_s and clip.clip_id in cut))
    }
    # The pace depends only on the source and the host.
    hosts = Counter((c.source, "/".join((c.url or "").split("/", 3)[:3])) for c in missing.values())
    spec, limiter = likely_spec(workspace, train), RateLimiter(settings.per_hour)
    block_s = spec.block_frames / spec.frames_per_s
    cached_s = sum(_padded_duration_s(clip, pad_s) + block_s for clip, pad_s in needed)
    return CostEstimate(
        runs,
        downloads=len(missing),
        download_bytes=sum(estimated_bytes(durations_s.get(item)) for item in missing),
        download_hours=sum(n * limiter.interval_s(*host) for host, n in hosts.items()) / 3600,
        cache_bytes=cached_s * (resample.BYTES_PER_S + spec.block_bytes / block_s),
        run_bytes=len(runs) * model_spec(train.model).weight_bytes,
    )


def likely_spec(workspace: WorkspaceDir, train: TrainSettings) -> FeatureSpec:
    """Estimating downloads nothing, so an encoder that is missing is sized as whisper-tiny."""
    try:
        return spec_for(train.model, train.encoder, workspace.root)
    except NotDownloadedError:
        tiny = Pretrained(train.encoder, None, "whisper", WHISPER, 3072, "")
        return EmbeddingSpec.for_encoder(tiny)


def count_leaked_videos(workspace: WorkspaceDir, study: Study) -> dict[str, int]:
    """How many of the crawl's training videos leak into each held-out split."""
    crawl = [c for c in catalog.load_clips(workspace, study.inputs[-1]) if c.split == "train"]
    held_out = _held_out(workspace, study.dataset)
    return {
        split: len(
            _leaked_items(crawl, AudioIdSet(clip for clip in held_out if clip.split == split))
        )
        for split in ("test", "val")
    }


def _usable_or_pending(workspace: WorkspaceDir, dataset: Version) -> list[ResolvedClip]:
    return [clip for clip in catalog.load_clips(workspace, dataset) if clip.status != "unusable"]


def _held_out(workspace: WorkspaceDir, dataset: Version) -> list[ResolvedClip]:
    return [clip for clip in catalog.load_clips(workspace, dataset) if clip.split != "train"]


def _leaked_items(clips: Sequence[ResolvedClip], audio: AudioIdSet) -> set[str]:
    return {clip.item_id for clip in clips if clip in audio}


def _padded_duration_s(clip: ResolvedClip, pad_s: float) -> float:
    return _MEAN_VIDEO_S if clip.end_s is None else clip.end_s - clip.start_s + 2 * pad_s
