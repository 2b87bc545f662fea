"""check → resample → logmel or embed. The other flows that read audio share these stages."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from earmark.audio.specs import EmbeddingSpec, FeatureSpec, spec_for
from earmark.datasets import catalog
from earmark.nn.registry import AUTO_ENCODER, takes_encoder
from earmark.orchestration.flow import Name, Request, datasets, flow
from earmark.orchestration.jobs import Job
from earmark.report import summaries
from earmark.runs import kept_encoder
from earmark.tasks.audio_plan import AudioPlan
from earmark.tasks.check import check
from earmark.tasks.dedup import dedup
from earmark.tasks.features import embed, encoder, logmel
from earmark.tasks.resample import resample
from earmark.tasks.results import Output
from earmark.workspace.settings import JobConfig
from earmark.workspace.versions import Version

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FeaturesRequest(Request):
    dataset: str
    spec: str  # The model whose features these are.

    def inputs(self, config: JobConfig) -> list[Name]:
        return datasets(self.dataset)

    def print_summary(self, job: Job, result: Version) -> None:
        summaries.print_dataset(job.workspace, result)


@flow(FeaturesRequest)
def features_flow(job: Job, request: FeaturesRequest) -> Version:
    """Resample a dataset's audio, and cache its log-mels or embeddings."""
    workspace = job.workspace
    dataset = catalog.find(workspace, request.dataset)
    kept = kept_encoder.of_work_on(workspace, dataset.name)
    job, encoders = choose_encoder(job, request.spec, dataset, kept)
    spec = spec_for(request.spec, job.config.train.encoder, workspace.root)
    checked = check(job, dataset, model=request.spec)
    plan = AudioPlan(job)
    plan.add_features(dataset, spec, catalog.load_clips(workspace, dataset))
    audio = resample(job, [checked], plan)
    if encoders:
        embed(job, audio, *encoders)
    else:
        logmel(job, audio)
    return dataset


def choose_encoder(
    job: Job, model: str, dataset: Version, kept: str | None
) -> tuple[Job, list[FeatureSpec]]:
    """The `encoder` stage, if this model takes embeddings, and the job with that encoder named.

    `kept` is the encoder of the job's earlier work, which "auto" keeps to.
    """
    if not takes_encoder(model):
        return job, []
    if (name := job.config.train.encoder) != AUTO_ENCODER:
        return job, [encoder(job, name, dataset.name)]
    name = kept or AUTO_ENCODER
    spec, reason = encoder(job, name, dataset.name), "as before"
    if name == AUTO_ENCODER and isinstance(spec, EmbeddingSpec):
        name, reason = spec.encoder.source, "the best available"
    if not job.dry_run:
        log.info("The encoder is %s, %s.", name, reason)
    train = job.config.train.model_copy(update={"encoder": name})
    return replace(job, config=job.config.model_copy(update={"train": train})), [spec]


def prepare_audio(
    job: Job, ready: Sequence[Version | Output], plan: AudioPlan, *encoders: FeatureSpec
) -> list[Output]:
    """resample → logmel → dedup, and resample → embed where a model takes embeddings."""
    audio = resample(job, ready, plan)
    logmels = logmel(job, audio)
    prepared = [logmels, dedup(job, audio, logmels)]
    if encoders or any(isinstance(spec, EmbeddingSpec) for spec in plan.clips):
        prepared.append(embed(job, audio, *encoders))
    return prepared
