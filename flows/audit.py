"""check → resample → embed → audit, with resample → logmel → dedup → audit beside it."""

from dataclasses import dataclass

from earmark.audio.specs import FeatureSpec
from earmark.curation.audit_plan import validate
from earmark.datasets import catalog
from earmark.flows.features import choose_encoder, prepare_audio
from earmark.orchestration.flow import Name, Request, datasets, flow
from earmark.orchestration.jobs import Job
from earmark.report import summaries
from earmark.runs import kept_encoder
from earmark.tasks.audio_plan import AudioPlan
from earmark.tasks.check import check
from earmark.tasks.clean import audit
from earmark.tasks.results import Output
from earmark.workspace.settings import JobConfig
from earmark.workspace.versions import Version


@dataclass(frozen=True)
class AuditRequest(Request):
    dataset: str
    curated: str | None = None

    settings = ("train",)

    def inputs(self, config: JobConfig) -> list[Name]:
        return datasets(self.dataset, self.curated)

    def print_summary(self, job: Job, result: Version) -> None:
        summaries.print_audit(job.workspace, result)


@flow(AuditRequest)
def audit_flow(job: Job, request: AuditRequest) -> Version:
    """Rank a dataset's training labels by how likely they are to be wrong."""
    dataset = catalog.find(job.workspace, request.dataset)
    curated = catalog.find(job.workspace, request.curated) if request.curated else None
    audit_stages(job, dataset, curated)
    return dataset


def audit_stages(
    job: Job, dataset: Version, curated: Version | None, kept: str | None = None
) -> tuple[Job, FeatureSpec, Output]:
    """Returns the job with its encoder named, and the results of `encoder` and `audit`."""
    validate(job.workspace, dataset, curated)  # Before any download or decoding.
    kept = kept or kept_encoder.of_work_on(job.workspace, dataset.name)
    job, [spec] = choose_encoder(job, "probe", dataset, kept)
    checked = check(job, *filter(None, [curated, dataset]), model="probe", splits=["train"])
    plan = AudioPlan(job)
    plan.add_audit(dataset, curated, spec)
    prepared = prepare_audio(job, [checked], plan, spec)
    return job, spec, audit(job, dataset, curated, spec, *prepared)
