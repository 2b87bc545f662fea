"""check → resample → logmel → dedup → train"""

from dataclasses import dataclass, replace

from earmark.datasets import catalog
from earmark.flows.features import choose_encoder, prepare_audio
from earmark.orchestration.flow import Name, Request, datasets, flow
from earmark.orchestration.jobs import Job
from earmark.report import summaries
from earmark.runs import kept_encoder
from earmark.runs.probe_clips import further_datasets
from earmark.runs.training_plan import TrainingInputs, validate
from earmark.tasks.audio_plan import AudioPlan
from earmark.tasks.check import check
from earmark.tasks.train import train
from earmark.workspace.settings import JobConfig
from earmark.workspace.versions import Version


@dataclass(frozen=True)
class TrainRequest(Request):
    dataset: str
    val: str
    run: str

    settings = ("train",)

    def inputs(self, config: JobConfig) -> list[Name]:
        return datasets(self.dataset, self.val)

    def outputs(self, config: JobConfig) -> list[Name]:
        return [("run", self.run)]

    def print_summary(self, job: Job, result: Version) -> None:
        summaries.print_run(job.workspace, result)
        summaries.print_operating_points(job.workspace, result)


@flow(TrainRequest)
def train_flow(job: Job, request: TrainRequest) -> Version:
    """Train a model, and keep its best epoch on the validation split."""
    dataset, val = (catalog.find(job.workspace, name) for name in (request.dataset, request.val))
    inputs = TrainingInputs(request.run, dataset, val, job.config.train)
    validate(job.workspace, inputs, job.replace)  # Before any download or decoding.
    kept = kept_encoder.of_names(job.workspace, "run", request.run)
    job, encoders = choose_encoder(job, inputs.settings.model, dataset, kept)
    inputs = replace(inputs, settings=job.config.train)
    further = further_datasets(job.workspace, inputs.settings.model, dataset)
    checked = check(
        job, dataset, val, *further, model=inputs.settings.model, splits=("train", "val")
    )
    plan = AudioPlan(job)
    plan.add_training(inputs)
    prepared = prepare_audio(job, [checked], plan, *encoders)
    return train(job, inputs, *prepared)
