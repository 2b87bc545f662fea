"""check → resample → logmel or embed. The other flows that read audio share these stages."""

from collections.abc import Sequence
from dataclasses import dataclass

from earmark.audio.specs import EmbeddingSpec, FeatureSpec, spec_for
from earmark.datasets import catalog
from earmark.nn.registry import takes_encoder
from earmark.orchestration.flow import Name, Request, datasets, flow
from earmark.orchestration.jobs import Job
from earmark.report import summaries
from earmark.tasks.audio_plan import AudioPlan
from earmark.tasks.check import check
from earmark.tasks.dedup import dedup
from earmark.tasks.features import embed, encoder, logmel
from earmark.tasks.resample import resample
from earmark.tasks.results import Output
from earmark.workspace.settings import JobConfig
from earmark.workspace.versions import Version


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
    encoders = encoders_for(job, request.spec, dataset)
    spec = spec_for(request.spec, job.config.train.encoder, workspace.root)
    checked = check(job, dataset)
    plan = AudioPlan(job)
    plan.add_features(dataset, spec, catalog.load_clips(workspace, dataset))
    audio = resample(job, [checked], plan)
    if encoders:
        embed(job, audio, *encoders)
    else:
        logmel(job, audio)
    return dataset


def encoders_for(job: Job, model: str, dataset: Version) -> list[FeatureSpec]:
    """The `encoder` stage, if this model takes embeddings."""
    return [encoder(job, job.config.train.encoder, dataset.name)] if takes_encoder(model) else []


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
