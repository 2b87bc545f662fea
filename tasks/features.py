"""`logmel` and `embed`: cache the features of resampled audio. `encoder` downloads for `embed`."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext

from earmark.audio import auto_encoder, features, pretrained, resample
from earmark.audio.feature_cache import Block, write_shard
from earmark.audio.features import MissingBlocks
from earmark.audio.specs import EmbeddingSpec, FeatureSpec, spec_for
from earmark.nn.registry import AUTO_ENCODER
from earmark.orchestration.executors import device, executor_for, files_outside, split_evenly
from earmark.orchestration.jobs import Job
from earmark.orchestration.task import Shard, shard_task, sharded_stage, stage
from earmark.progress import ProgressCallback, pluralise, print_err, progress
from earmark.tasks.results import Output, ResampledAudio


@stage
def encoder(job: Job, name: str, dataset: str) -> FeatureSpec:
    """Download a pretrained encoder, unless it is on this machine. A dry run never asks the hub."""
    if name == AUTO_ENCODER and auto_encoder.to_try(job.workspace.cache):
        with job.stage("encoder", dataset):
            auto_encoder.download_best(job.workspace.cache)
    try:
        return spec_for("probe", name, job.workspace.root)
    except pretrained.NotDownloadedError:
        with job.stage("encoder", dataset):
            print_err(f"Downloading the encoder {name}")
            pretrained.download(name, None)
    return spec_for("probe", name, job.workspace.root)


@sharded_stage
def logmel(job: Job, audio: ResampledAudio) -> Output:
    """The log-mels that models take, and those that fingerprints are made from."""
    for (dataset, spec), missing in audio.blocks.items():
        if not isinstance(spec, EmbeddingSpec):
            _cache(job, dataset, spec, missing)
    return Output("log-mels")


@sharded_stage
def embed(job: Job, audio: ResampledAudio, *encoders: FeatureSpec) -> Output:
    """The embeddings that the probe and `audit` take."""
    for (dataset, spec), missing in audio.blocks.items():
        if isinstance(spec, EmbeddingSpec):
            _cache(job, dataset, spec, missing)
    return Output("embeddings")


def _cache(job: Job, dataset: str, spec: FeatureSpec, missing: Sequence[MissingBlocks]) -> None:
    if not missing:
        return
    n_blocks = sum(len(each.blocks) for each in missing)
    with job.stage("features", dataset):
        job.disk_budget().reserve(
            n_blocks * spec.block_bytes, f"Caching the {spec.noun} of {dataset}"
        )
        title = f"Computing {spec.noun} of {pluralise(len(missing), 'recording[s]')} of {dataset}"
        uses_torch_here = not (isinstance(spec, EmbeddingSpec) or job.runtime_settings.machine.dask)
        with (
            executor_for(job, runs_a_model=_embeds_with_torch(job, spec)) as executor,
            features.one_thread_per_shard() if uses_torch_here else nullcontext(),
            progress(title, n_blocks) as advance,
        ):
            shards = [
                Shard(
                    f"compute {spec.noun} of {pluralise(len(part), 'recording[s]')}",
                    [part, spec],
                    files_outside(job, (each.excerpt.recording.path for each in part)),
                )
                for part in split_evenly(missing, executor.slots)
            ]
            list(executor.run(compute_features, shards, advance))


def _embeds_with_torch(job: Job, spec: FeatureSpec) -> bool:
    """On this machine. With onnxruntime, one shard can decode while another embeds."""
    if not isinstance(spec, EmbeddingSpec) or job.runtime_settings.machine.dask:
        return False
    return features.needs_torch(spec) or device(job) != "cpu"


@shard_task
def compute_features(
    job: Job, missing: Sequence[MissingBlocks], spec: FeatureSpec, advance: ProgressCallback
) -> None:
    cache, on = job.workspace.cache, device(job) if isinstance(spec, EmbeddingSpec) else "cpu"

    def blocks() -> Iterator[Block]:
        for each in missing:
            if resample.needs_resampling(each.excerpt, cache):  # Deleted meanwhile.
                resample.resample(each.excerpt, cache)
            yield from features.compute(each, spec, cache, on)
            advance(len(each.blocks))

    write_shard(cache, spec, blocks())
