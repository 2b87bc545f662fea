"""Finding a dataset's wrong labels, and making one without them."""

from earmark.datasets.catalog import find
from earmark.flows.definition import job_flow
from earmark.tasks.curate import audit, clean
from earmark.workspace.jobs import Job
from earmark.workspace.versions import Version


@job_flow
def audit_flow(job: Job, dataset: str, curated: str | None = None) -> None:
    audit(job, find(job.workspace, dataset), find(job.workspace, curated) if curated else None)


@job_flow
def clean_flow(job: Job, dataset: str, name: str, curated: str | None = None) -> Version:
    trusted = find(job.workspace, curated) if curated else None
    return clean(job, find(job.workspace, dataset), name, trusted)
