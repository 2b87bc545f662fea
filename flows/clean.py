"""The audit's stages → clean"""

from dataclasses import dataclass

from earmark.curation.clean import dataset_spec
from earmark.datasets import catalog
from earmark.flows.audit import audit_stages
from earmark.orchestration.flow import Name, Request, datasets, flow
from earmark.orchestration.jobs import Job
from earmark.report import summaries
from earmark.runs import kept_encoder
from earmark.tasks.clean import clean
from earmark.workspace.settings import JobConfig
from earmark.workspace.versions import Version


@dataclass(frozen=True)
class CleanRequest(Request):
    dataset: str
    name: str
    curated: str | None = None

    settings = ("train",)

    def inputs(self, config: JobConfig) -> list[Name]:
        return datasets(self.dataset, self.curated)

    def outputs(self, config: JobConfig) -> list[Name]:
        return datasets(self.name)

    def print_summary(self, job: Job, result: Version) -> None:
        summaries.print_cleaning(job.workspace, result)


@flow(CleanRequest)
def clean_flow(job: Job, request: CleanRequest) -> Version:
    """Make a dataset without wrong labels and near-duplicates."""
    workspace = job.workspace
    dataset = catalog.find(workspace, request.dataset)
    curated = catalog.find(workspace, request.curated) if request.curated else None
    cleaned = dataset_spec(dataset, request.name, job.config.train.encoder, curated)
    cleaned.check_name_available(workspace, job.replace)  # Before any download or decoding.
    kept = kept_encoder.of_names(workspace, "dataset", request.name)
    job, spec, audited = audit_stages(job, dataset, curated, kept)
    return clean(job, dataset, curated, spec, audited, request.name)
